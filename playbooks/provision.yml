---
- name: Provision quotas on Proxmox VE
  # A node, where there is one, so that the policy may lie in the variables of its group.
  hosts: "{{ groups['pve_nodes'] | default([]) or 'localhost' }}"
  gather_facts: false
  roles:
    - userquota.core.pve_quotas
