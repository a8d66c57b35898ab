---
- name: Offboard once for the whole cluster
  run_once: true
  module_defaults:
    userquota.core.pve_user_quota: "{{ pve_quotas_connection }}"
  block:
    - name: Require users to offboard
      ansible.builtin.assert:
        that: pve_quotas_absent is truthy
        fail_msg: Name the users to offboard in pve_quotas_absent.
        quiet: true

    - name: Remove records and grants, and the pools and storages that are empty
      userquota.core.pve_user_quota:
        users: "{{ pve_quotas_absent }}"
        state: absent
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: __pve_quotas_result

    - name: Remove the datasets of storages that have gone
      ansible.builtin.import_tasks: free_datasets.yml
