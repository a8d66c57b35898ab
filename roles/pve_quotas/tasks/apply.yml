---
- name: Apply once for the whole cluster
  run_once: true
  module_defaults:
    userquota.core.pve_user_quota: "{{ pve_quotas_connection }}"
  vars:
    __pve_quotas_caps: "{{ (__pve_quotas_datasets.results + __pve_quotas_ceph.results) | userquota.core.hard_cap_results }}"
  block:
    - name: Refuse to offboard an account that the policy names
      ansible.builtin.fail:
        msg: "{{ item }} is both in the policy and in pve_quotas_absent. Take them out of one."
      loop: "{{ __pve_quotas_check.pools | list | intersect(__pve_quotas_named) }}"
      vars:
        __pve_quotas_named: "{{ __pve_quotas_absent + __pve_quotas_absent_projects | map('regex_replace', '^', 'project ') | list }}"

    # One user's dataset, or one node, must not keep everybody's limits from changing. The last task reports it.
    - name: Set the private datasets and their quotas
      userquota.core.zfs_user_dataset:
        parent: "{{ __pve_quotas_check.datasets.parent }}"
        users: "{{ __pve_quotas_check.datasets.users }}"
        names: "{{ __pve_quotas_check.datasets.names }}"
        headroom_percent: "{{ __pve_quotas_check.datasets.headroom_percent }}"
        formerly: "{{ __pve_quotas_check.datasets.formerly | default({}) }}"
        keep_used: "{{ __pve_quotas_check.datasets.keep_used | default([]) }}"
      delegate_to: "{{ pve_quotas_nodes[item] }}"
      loop: "{{ __pve_quotas_check.datasets.nodes }}"
      register: __pve_quotas_datasets
      ignore_errors: true
      ignore_unreachable: true

    - name: Set the private Ceph pools and their quotas, on the first node that can
      userquota.core.ceph_user_pool:
        users: "{{ __pve_quotas_check.ceph_pools.users }}"
        names: "{{ __pve_quotas_check.ceph_pools.names }}"
        headroom_percent: "{{ __pve_quotas_check.ceph_pools.headroom_percent }}"
        formerly: "{{ __pve_quotas_check.ceph_pools.formerly | default({}) }}"
        keep_used: "{{ __pve_quotas_check.ceph_pools.keep_used | default([]) }}"
      delegate_to: "{{ pve_quotas_nodes[item] }}"
      loop: "{{ __pve_quotas_check.ceph_pools.nodes }}"
      loop_control:
        index_var: __pve_quotas_attempt
      # Within the loop, the registered variable is the previous node's result.
      when: __pve_quotas_attempt == 0 or (__pve_quotas_ceph is not skipped and 'pools' not in __pve_quotas_ceph)
      register: __pve_quotas_ceph
      ignore_errors: true
      ignore_unreachable: true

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
