---
- name: End leases, lock expired accounts, and send notices
  hosts: "{{ groups['pve_nodes'] | default([]) or 'localhost' }}"
  gather_facts: false
  roles:
    - userquota.core.pve_reclaim
