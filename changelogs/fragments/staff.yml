---
minor_changes:
  - gateway - managers and admins have a page, ``/userquota/staff``, with the accounts that they manage. There, or through
    ``/userquota/api/boosts``, they give and end boosts within ``manager-boosts``. ``/userquota/api/managed`` lists the accounts.
  - pve_user_quota - it makes a pool ``uq/by-<person>`` for the boosts of each admin, and of each manager who may give any. So
    the first run after the upgrade reports a change if the policy has ``admins``.
  - quota_info - a boost that a manager or an admin gave has ``given_by`` and ``id``.
