---
# Makes __pve_quotas_calls. The caller finds the failures in __pve_quotas_on_nodes.
- name: Update the private datasets on each node
  userquota.core.zfs_user_dataset:
    parent: "{{ item.parent }}"
    users: "{{ item.users }}"
    names: "{{ item.names }}"
    headroom_percent: "{{ item.headroom_percent }}"
    formerly: "{{ item.formerly }}"
    keep_used: "{{ item.keep_used }}"
    state: "{{ item.state }}"
  delegate_to: "{{ item.host }}"
  loop: "{{ __pve_quotas_calls.datasets }}"
  loop_control:
    label: "{{ item.node }}"
  register: __pve_quotas_datasets
  ignore_errors: true
  ignore_unreachable: true

- name: Update the private Ceph pools, on the first node that can
  userquota.core.ceph_user_pool:
    users: "{{ item.users }}"
    names: "{{ item.names }}"
    headroom_percent: "{{ item.headroom_percent }}"
    formerly: "{{ item.formerly }}"
    keep_used: "{{ item.keep_used }}"
    state: "{{ item.state }}"
  delegate_to: "{{ item.host }}"
  loop: "{{ __pve_quotas_calls.ceph_pools }}"
  loop_control:
    label: "{{ item.node }}"
  # Within the loop, the registered variable is the previous node's result.
  when: not item.fallback or (__pve_quotas_ceph is not skipped and 'pools' not in __pve_quotas_ceph)
  register: __pve_quotas_ceph
  ignore_errors: true
  ignore_unreachable: true
