---
- name: Provision workspace hosts
  hosts: workspace_hosts
  gather_facts: false
  roles:
    - userquota.core.cows_quotas
