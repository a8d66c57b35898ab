---
pve_purge_after_days: 30
pve_purge_confirm: false
pve_purge_backup_storage: null
pve_purge_connection: {}
