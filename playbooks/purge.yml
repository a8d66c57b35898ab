---
- name: Delete the guests and backups of accounts that have long been locked
  hosts: "{{ groups['pve_nodes'] | default([]) or 'localhost' }}"
  gather_facts: false
  roles:
    - userquota.core.pve_purge
