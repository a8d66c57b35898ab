security_fixes:
  - >-
    gateway - reading a pool needs ``Pool.Audit`` on it. Proxmox gave anyone who could log in every account's limits,
    members and guests. A preview of pruning, which named everyone's backups, needs the rights that pruning does.
  - >-
    gateway - what a non-admin adds to ``user.cfg`` is bounded, as a full one stopped every priced write. A user may have
    32 tokens, with comments of 256 bytes, and 256 permissions for them. What exists already stays.
  - >-
    pve_user_quota - removing a member from a project revokes every role that they and their tokens have on its guests,
    and warns about those of other non-members.
breaking_changes:
  - >-
    gateway - a non-admin can grant rights only to their own tokens, since a role on a guest outlived a membership. To share
    guests, make a project. List people who manage others' permissions under ``admins``.
