---
pve_quotas_policy_file: ""

pve_quotas_name: ""
pve_quotas_separate_accounts: false
pve_quotas_budget: {}
pve_quotas_users: {}
pve_quotas_rosters: []
pve_quotas_projects: {}
pve_quotas_tiers: {}
pve_quotas_defaults: {}
pve_quotas_admins: []
pve_quotas_groups: {}
pve_quotas_proxmox_groups: {}
pve_quotas_private_storage: {}
pve_quotas_private_media: {}

pve_quotas_absent: []
pve_quotas_absent_projects: []
pve_quotas_absent_tiers: []
pve_quotas_absent_policies: []

pve_quotas_exclusive: false
pve_quotas_take_over: false
pve_quotas_max_removals: null
pve_quotas_create_users: true
pve_quotas_disable_users: false

pve_quotas_connection: {}
pve_quotas_nodes: "{{ dict(__pve_quotas_hosts | map('split', '.') | map('first') | zip(__pve_quotas_hosts)) }}"
