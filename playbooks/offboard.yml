---
- name: Remove users' and projects' quotas on Proxmox VE, keeping their data
  hosts: "{{ groups['pve_nodes'] | default([]) or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Offboard the selected accounts
      ansible.builtin.import_role:
        name: userquota.core.pve_quotas
        tasks_from: offboard
