---
- name: Apply once for the whole cluster
  run_once: true
  module_defaults:
    userquota.core.pve_user_quota: "{{ pve_quotas_connection }}"
  block:
    # One user's dataset, or one node, must not keep everybody's limits from changing. The last task reports it.
    - name: Set the private datasets or Ceph pools
      ansible.builtin.import_tasks: on_nodes.yml
      vars:
        __pve_quotas_calls: "{{ __pve_quotas_check | userquota.core.hard_cap_calls(pve_quotas_nodes) }}"

    - name: Keep what the nodes did
      ansible.builtin.set_fact:
        __pve_quotas_caps: "{{ __pve_quotas_on_nodes }}"

    - name: Set storages, pools, grants and records
      userquota.core.pve_user_quota:
        policy_file: "{{ __pve_quotas_file if __pve_quotas_has_file else omit }}"
        policy: "{{ omit if __pve_quotas_has_file else __pve_quotas_policy }}"
        roster_dirs: "{{ __pve_quotas_roster_dirs }}"
        exclusive: "{{ pve_quotas_exclusive }}"
        take_over: "{{ pve_quotas_take_over }}"
        max_removals: "{{ omit if pve_quotas_max_removals is none else pve_quotas_max_removals }}"
        create_users: "{{ pve_quotas_create_users }}"
        disable_users: "{{ pve_quotas_disable_users }}"
        dataset_nodes: "{{ __pve_quotas_caps.accounts }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      when: __pve_quotas_check.pending or __pve_quotas_caps.failures is truthy
      register: __pve_quotas_result

    - name: Remove the datasets of storages that have gone
      ansible.builtin.import_tasks: free_datasets.yml

    - name: Fail for the datasets that could not be set, or the Ceph pools
      ansible.builtin.fail:
        msg: "{{ __pve_quotas_caps.failures }}"
      when: __pve_quotas_caps.failures is truthy
