bugfixes:
  - admission - two requests on one guest take turns also where a limit concerns only their joint result, such as a
    start and a new PCI device under ``running.pci``, or ``cores`` and ``sockets`` under ``per-guest`` alone.
breaking_changes:
  - admission - on a node in maintenance, an account whose ``backups`` are limited can back up only to a shared storage.
    A backup on the node's own storage counted as none once the node was off. Name a shared ``storage``, or back up
    before the maintenance begins.
  - quota_admit - a gated task that deletes a guest is refused if that would leave volumes which count for nobody. Remove
    the volumes that the message names, or delete the guest in Proxmox with "Destroy unreferenced disks".
