---
security_fixes:
  - >-
    The backups of a deleted guest passed to whoever got its VMID next, and stopped counting. The gateway and gated tasks
    now keep that VMID for its account until the last backup is gone. Run ``userquota.core.pipeline_account`` and
    ``userquota.core.gateway`` again, so that their tokens may record this beneath the pool ``uq/retired``.
bugfixes:
  - >-
    Backups on the own storage of a node that was offline counted as none. Their number is now unknown, unless the node
    is in planned maintenance.
breaking_changes:
  - >-
    The gateway refuses to delete a guest if that would leave volumes which count for nobody. Tick "Destroy unreferenced
    disks", or send ``destroy-unreferenced-disks=1``.
  - >-
    Through the gateway, a new guest with no ``pool`` lands in the account of the guest that is cloned or restored, or
    else in the only account whose ``templates`` has its source, before the caller's own. Name your own pool to keep
    paying yourself.
minor_changes:
  - >-
    The gateway's ``/cluster/nextid`` offers no VMID that a create would refuse, also when it is asked about one, and gives
    callers who ask together different answers. So its answer is no longer the lowest free VMID.
  - A user who has no record and is in one project needs no ``pool``, and is offered VMIDs in that project's range.
  - The gateway takes ``tags`` on a create, and sets them with the caller's credential when the guest exists.
  - Through the gateway, adding a guest to the pool that it is in succeeds, and changes nothing.
