---
__playbook_timer_dir: "{{ playbook_timer_dir | expanduser | realpath }}"
__playbook_timer_env_names:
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
__playbook_timer_environment: >-
  {{ playbook_timer_environment or dict(__playbook_timer_env_names | zip(query('env', *__playbook_timer_env_names))) }}
# The scheduled run finds the collection where this run did, with or without the same ansible.cfg.
__playbook_timer_collections: >-
  {{ (role_path | regex_findall('^(.*)/ansible_collections/') + lookup('config', 'COLLECTIONS_PATHS')) | unique | join(':') }}
__playbook_timer_units: ["{{ playbook_timer_name }}.service", "{{ playbook_timer_name }}.timer"]
