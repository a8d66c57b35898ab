---
__pve_quotas_hosts: "{{ groups['pve_nodes'] | default([]) }}"

__pve_quotas_policy:
  users: "{{ pve_quotas_users }}"
  tiers: "{{ pve_quotas_tiers }}"
  defaults: "{{ pve_quotas_defaults }}"
  admins: "{{ pve_quotas_admins }}"
  groups: "{{ pve_quotas_groups }}"
  proxmox-groups: "{{ pve_quotas_proxmox_groups }}"
  private-storage: "{{ pve_quotas_private_storage }}"
__pve_quotas_has_variables: "{{ __pve_quotas_policy.values() | select | list | length > 0 }}"
__pve_quotas_has_file: "{{ pve_quotas_policy_file is truthy }}"

# A module runs in the playbook's folder, which for a playbook run by name lies inside the collection.
__pve_quotas_file: "{{ pve_quotas_policy_file | realpath if pve_quotas_policy_file is exists else pve_quotas_policy_file }}"

# With `-e`, a list is one string with commas.
__pve_quotas_absent: "{{ [pve_quotas_absent] | flatten | join(',') | split(',') | map('trim') | list }}"
