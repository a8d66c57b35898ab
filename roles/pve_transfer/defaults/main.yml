---
pve_transfer_user: ""
pve_transfer_project: ""
pve_transfer_connection: {}
