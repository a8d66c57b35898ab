---
pve_reclaim_smtp_host: ""
pve_reclaim_smtp_port: 587
pve_reclaim_smtp_security: ""
pve_reclaim_smtp_user: ""
pve_reclaim_smtp_password: ""
pve_reclaim_smtp_ca_path: ""
pve_reclaim_smtp_validate_certs: true
pve_reclaim_from: ""
pve_reclaim_timezone: UTC
pve_reclaim_page_url: ""
pve_reclaim_shutdown_timeout: 180
pve_reclaim_policies: []
pve_reclaim_connection: {}
