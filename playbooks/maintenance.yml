---
- name: Begin or end a node's planned maintenance
  hosts: "{{ groups['pve_nodes'] | default([]) or 'localhost' }}"
  gather_facts: false
  roles:
    - userquota.core.pve_maintenance
