---
- name: Provision the class from its roster
  hosts: pve_nodes
  gather_facts: false
  roles:
    - userquota.core.pve_quotas
