minor_changes:
  - policy - ``managers`` and ``manager-groups`` name an account's staff. They get a member's grants, keep them when the
    account expires, and may then still start its guests. The account pays for what they do.
