minor_changes:
  - policy - ``managers`` and ``manager-groups`` name an account's staff. They get a member's grants, keep them when the
    account expires, and may then still start its guests. The account pays for what they do.
  - policy - ``separate-accounts`` gives each user an account for that policy alone, so that one student can be in
    several courses. ``budget`` is a group of all of a policy's accounts, and a group's ``members`` may name projects.
    The role ``pve_quotas`` has ``pve_quotas_separate_accounts`` and ``pve_quotas_budget``.
  - policy - an entry under ``users`` that has no row and ends up with no limits gets a warning.
  - pve_user_quota - keys that ten or more accounts of a policy have in common are stored once, on a pool
    ``uq/shared-<digest>``, so that far more accounts fit ``user.cfg``.
breaking_changes:
  - policy - an entry under ``users`` now merges over that user's row of a roster, or their Proxmox group's record,
    where it used to replace it. So it gains the row's tier, limits and ``pool``. To upgrade, provision with
    ``--check --diff`` first. To keep a key as it was, set it in the entry, or take the user off the roster.
