---
- name: Stop the guests of expired accounts on Proxmox VE, keeping their data
  hosts: "{{ groups['pve_nodes'] | default([]) or 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Expire the accounts that are past their last day
      ansible.builtin.import_role:
        name: userquota.core.pve_quotas
        tasks_from: expire
