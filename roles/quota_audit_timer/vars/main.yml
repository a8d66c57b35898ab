---
__quota_audit_timer_dir: "{{ quota_audit_timer_dir | expanduser | realpath }}"
__quota_audit_timer_env_names:
  - PROXMOX_HOST
  - PROXMOX_PORT
  - PROXMOX_USER
  - PROXMOX_PASSWORD
  - PROXMOX_TOKEN_ID
  - PROXMOX_TOKEN_SECRET
  - PROXMOX_VALIDATE_CERTS
  - PROXMOX_CA_PATH
  - PROXMOX_API_TIMEOUT
  - REQUESTS_CA_BUNDLE
  - USERQUOTA_AUDIT_LOG
__quota_audit_timer_var_names: "{{ query('varnames', '^quota_report_(?!info$)') }}"
# The scheduled run finds the collection where this run did, with or without the same ansible.cfg.
__quota_audit_timer_collections: >-
  {{ (role_path | regex_findall('^(.*)/ansible_collections/') + lookup('config', 'COLLECTIONS_PATHS')) | unique | join(':') }}
__quota_audit_timer_units: ["{{ quota_audit_timer_name }}.service", "{{ quota_audit_timer_name }}.timer"]
