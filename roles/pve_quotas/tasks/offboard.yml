---
- name: Offboard once for the whole cluster
  run_once: true
  module_defaults:
    userquota.core.pve_user_quota: "{{ pve_quotas_connection }}"
  block:
    - name: Require users to offboard
      ansible.builtin.assert:
        that: __pve_quotas_offboards
        fail_msg: >-
          Name the users to offboard in pve_quotas_absent, or set pve_quotas_absent_projects, pve_quotas_absent_tiers or
          pve_quotas_absent_policies.
        quiet: true

    - name: Remove records and grants, and the pools and storages that are empty
      userquota.core.pve_user_quota:
        users: "{{ pve_quotas_absent }}"
        projects: "{{ pve_quotas_absent_projects }}"
        tiers: "{{ pve_quotas_absent_tiers }}"
        policies: "{{ pve_quotas_absent_policies }}"
        max_removals: "{{ omit if pve_quotas_max_removals is none else pve_quotas_max_removals }}"
        disable_users: "{{ pve_quotas_disable_users }}"
        state: absent
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: __pve_quotas_result

    - name: Remove the datasets of storages that have gone
      ansible.builtin.import_tasks: free_datasets.yml
