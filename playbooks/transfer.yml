---
- name: Move guests into a user's or a project's pool
  hosts: "{{ groups['pve_nodes'] | default([]) or 'localhost' }}"
  gather_facts: false
  roles:
    - userquota.core.pve_transfer
