---
minor_changes:
  - >-
    ``make test-live`` runs an acceptance suite against your own Proxmox VE cluster, on the node, storage and VMIDs that you
    name, and removes what it made. It covers the gateway too.
