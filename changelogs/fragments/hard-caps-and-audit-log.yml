---
minor_changes:
  - >-
    pve_quotas - ``private-storage.type: ceph`` gives each account an RBD pool with a hard quota, through the new module
    ``ceph_user_pool``. The audit has the new findings ``hard_cap_near`` and ``hard_cap_full`` for such pools.
  - zfs_user_dataset - takes projects and sizes with a unit, and has the options ``formerly``, ``keep_used`` and ``timeout``.
  - cows_user_quota - warns that a limit of 0 means unlimited.
bugfixes:
  - zfs_user_dataset - a ``zfs`` call that hangs, as on a suspended pool, fails the task after ``timeout``.
  - >-
    audit_log - on a full disk a task fails before it acts, or takes back its hold, and never leaves half a line.
  - cows_quotas - a mistake in a user's record fails the role before the host's settings are written.
