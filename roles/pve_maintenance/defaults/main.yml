---
pve_maintenance_state: present
pve_maintenance_wait_seconds: 900
pve_maintenance_connection: {}
