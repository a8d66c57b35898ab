---
- name: Clean up
  hosts: workspace_hosts
  gather_facts: false
  tasks:
    - name: Remove the state file
      ansible.builtin.file:
        path: "{{ cows_quotas_state_path }}"
        state: absent
