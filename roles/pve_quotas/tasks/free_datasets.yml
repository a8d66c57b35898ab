---
- name: Remove freed datasets that are empty
  userquota.core.zfs_user_dataset:
    parent: "{{ item.parent }}"
    users: "{{ item.names | list }}"
    names: "{{ item.names }}"
    state: absent
  delegate_to: "{{ pve_quotas_nodes[item.node] }}"
  loop: "{{ __pve_quotas_result.freed_datasets | default([]) | selectattr('node', 'in', pve_quotas_nodes) | list }}"
  loop_control:
    label: "{{ item.node }}"

- name: Remove freed Ceph pools that are empty, on the first node that can
  userquota.core.ceph_user_pool:
    users: "{{ __pve_quotas_result.freed_ceph_pools | list }}"
    names: "{{ __pve_quotas_result.freed_ceph_pools }}"
    state: absent
  delegate_to: "{{ pve_quotas_nodes[item] }}"
  loop: "{{ pve_quotas_nodes | list if __pve_quotas_result.freed_ceph_pools | default({}) else [] }}"
  loop_control:
    index_var: __pve_quotas_attempt
  when: __pve_quotas_attempt == 0 or (__pve_quotas_freed is not skipped and 'pools' not in __pve_quotas_freed)
  register: __pve_quotas_freed
  ignore_errors: true
  ignore_unreachable: true

- name: Fail for the Ceph pools that could not be removed
  ansible.builtin.fail:
    msg: "{{ __pve_quotas_failures }}"
  vars:
    __pve_quotas_failures: "{{ (__pve_quotas_freed.results | userquota.core.hard_cap_results).failures }}"
  when: __pve_quotas_failures is truthy
