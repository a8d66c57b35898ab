---
pve_uninstall_keep_access: true
pve_uninstall_connection: {}
