---
minor_changes:
  - >-
    The playbook ``userquota.core.maintenance``, with the role and the module ``pve_maintenance``, closes a node to
    admissions and publishes the footprints of its guests, so that their accounts can go on while the node is offline.
  - An import from an OVA or an ESXi host is priced from its metadata.
bugfixes:
  - >-
    A container's new volume is priced rounded down to MiB, as Proxmox makes it. One under 1 MiB has no bound and is
    denied, as is a NIC's rate under one byte a second.
  - A running container's pending volume counts before it is made, and a resize of that slot is priced on the mounted volume.
  - >-
    A rollback and a clone from a snapshot are charged the size that the snapshot brings back. Deleting an unused volume
    that a snapshot keeps is no credit.
  - The start or migration of an HA guest counts until HA has acted.
  - On a file storage an admission lists only the account's own images, and a report works with thousands.
  - No admission fails because another user's VM is being destroyed.
  - qcow2 images on LVM count at the size that their guest sees, and the fleecing images of a backup are not counted.
  - Migrating a replicated guest needs no room on a private storage for what its replica has.
  - A backup storage that is down leaves only the number of backups unknown.
  - Proxmox's errors are recognised behind a reverse proxy that replaces the reason phrase.
  - A NIC without ``rate`` is charged a ``net-rate`` that only a group or a node has.
  - A request with ``smp`` and ``cores`` is priced at ``smp`` cores. The default CPU model follows ``kvm`` and the architecture.
security_fixes:
  - >-
    A token that is pasted whole into ``api_token_id`` or ``api_user`` is refused, and its secret is not shown or logged.
    Nor are the passwords and the environment in a request's ``params``.
