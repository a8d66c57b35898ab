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
