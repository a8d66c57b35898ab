---
cows_quotas_host_settings: {}
cows_quotas_users: {}
cows_quotas_absent: []
cows_quotas_state_path: ""
