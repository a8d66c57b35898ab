---
__pve_quotas_hosts: "{{ groups['pve_nodes'] | default([]) }}"

__pve_quotas_keys:
  name: "{{ pve_quotas_name }}"
  separate-accounts: "{{ pve_quotas_separate_accounts | bool }}"
  budget: "{{ pve_quotas_budget }}"
  users: "{{ pve_quotas_users }}"
  rosters: "{{ pve_quotas_rosters }}"
  projects: "{{ pve_quotas_projects }}"
  tiers: "{{ pve_quotas_tiers }}"
  defaults: "{{ pve_quotas_defaults }}"
  admins: "{{ pve_quotas_admins }}"
  groups: "{{ pve_quotas_groups }}"
  proxmox-groups: "{{ pve_quotas_proxmox_groups }}"
  private-storage: "{{ pve_quotas_private_storage }}"
  private-media: "{{ pve_quotas_private_media }}"
# An empty variable is a missing key, so that a named policy leaves the admins alone.
__pve_quotas_policy: "{{ __pve_quotas_keys | dict2items | selectattr('value') | items2dict }}"
__pve_quotas_has_variables: "{{ __pve_quotas_policy is truthy }}"
__pve_quotas_has_file: "{{ pve_quotas_policy_file is truthy }}"

# A module runs in the playbook's folder, which for a playbook run by name lies inside the collection.
__pve_quotas_file: "{{ pve_quotas_policy_file | realpath if pve_quotas_policy_file is exists else pve_quotas_policy_file }}"

__pve_quotas_roster_dirs: "{{ ['.' | realpath, playbook_dir, inventory_dir | default('')] | select | list }}"

# What on_nodes.yml did. Each loop is summed up alone, as a node that reached Ceph excuses the others only for Ceph.
__pve_quotas_on_nodes: >-
  {{ [__pve_quotas_datasets.results, __pve_quotas_ceph.results] | map('userquota.core.hard_cap_results') | combine(recursive=true) }}

# With `-e`, a list is one string with commas.
__pve_quotas_absent: "{{ [pve_quotas_absent] | flatten | join(',') | split(',') | map('trim') | list }}"
__pve_quotas_absent_projects: "{{ [pve_quotas_absent_projects] | flatten | join(',') | split(',') | map('trim') | list }}"
__pve_quotas_selects: "{{ pve_quotas_absent_tiers is truthy or pve_quotas_absent_policies is truthy }}"
__pve_quotas_offboards: "{{ pve_quotas_absent is truthy or pve_quotas_absent_projects is truthy or __pve_quotas_selects }}"
