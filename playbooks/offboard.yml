---
- name: Remove users' quotas on Proxmox VE, keeping their data
  hosts: "{{ groups['pve_nodes'] | default([]) or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Offboard the users in pve_quotas_absent
      ansible.builtin.import_role:
        name: userquota.core.pve_quotas
        tasks_from: offboard
