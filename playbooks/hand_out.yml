---
- name: Give each account of a course one clone of a template
  hosts: "{{ groups['pve_nodes'] | default([]) or 'localhost' }}"
  gather_facts: false
  roles:
    - userquota.core.pve_hand_out
