---
release_summary: >-
  Limits now bind in the web interface and every API client, through a gateway. This release also has projects, rosters,
  boosts and expiry, lists of gated tasks, planned maintenance, a scheduled audit and a hard quota on Ceph.
minor_changes:
  - quota_admit - ``requests`` admits a list of requests under one hold. It fits whole or is denied whole, and returns ``vmids``.
  - quota_admit - ``project`` names a project that pays, in place of ``user`` or beside it.
  - quota_admit - returns ``digests``, of the guests' configs as they were priced.
  - pve_pipeline_account - ``read_backups`` lets an account price restores without the right to change guests.
bugfixes:
  - >-
    quota_admit - two requests on one guest that cost more together than apart, such as ``cores`` and ``sockets``, take
    turns.
  - quota_admit - a hold is granted on a cluster where reading usage takes up to five minutes.
  - >-
    quota_admit - an expired hold on an offline node gives an error that names the node, not a denial, and can be
    released.
  - quota_admit - an admission deletes at most eight dead holds.
  - quota_admit - an existing guest outside ``allowed-nodes`` can be started.
