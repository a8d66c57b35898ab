---
- name: Provision once for the whole cluster
  run_once: true
  module_defaults:
    userquota.core.pve_user_quota: "{{ pve_quotas_connection }}"
  block:
    - name: Require one source for the policy
      ansible.builtin.assert:
        that: __pve_quotas_has_file != __pve_quotas_has_variables and not __pve_quotas_selects
        fail_msg: >-
          {{ 'To offboard by tier or by policy, use the playbook userquota.core.offboard.' if __pve_quotas_selects else
          'Set either pve_quotas_policy_file, or pve_quotas_users and the other variables that make up a policy, not both.' }}
        quiet: true

    - name: Check the policy against the cluster
      userquota.core.pve_user_quota:
        policy_file: "{{ __pve_quotas_file if __pve_quotas_has_file else omit }}"
        policy: "{{ omit if __pve_quotas_has_file else __pve_quotas_policy }}"
        roster_dirs: "{{ __pve_quotas_roster_dirs }}"
        exclusive: "{{ pve_quotas_exclusive }}"
        take_over: "{{ pve_quotas_take_over }}"
        max_removals: "{{ omit if pve_quotas_max_removals is none else pve_quotas_max_removals }}"
        create_users: "{{ pve_quotas_create_users }}"
        disable_users: "{{ pve_quotas_disable_users }}"
        dataset_nodes: "{{ pve_quotas_nodes | list }}"
        offboarding:
          users: "{{ __pve_quotas_absent }}"
          projects: "{{ __pve_quotas_absent_projects }}"
        state: checked
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: __pve_quotas_check

# A skipped task still costs a worker process, so a run with nothing to do leaves these out.
- name: Apply the policy
  ansible.builtin.include_tasks: apply.yml
  when: __pve_quotas_check.pending or __pve_quotas_check.datasets.nodes is truthy or __pve_quotas_check.ceph_pools.nodes is truthy
