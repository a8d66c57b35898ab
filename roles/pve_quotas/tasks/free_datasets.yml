---
- name: Give up the datasets and Ceph pools that __pve_quotas_result names
  ansible.builtin.import_tasks: on_nodes.yml
  vars:
    __pve_quotas_calls: "{{ __pve_quotas_result | userquota.core.hard_cap_calls(pve_quotas_nodes, __pve_quotas_state | default('absent')) }}"

- name: Fail for the datasets or Ceph pools that could not be given up
  ansible.builtin.fail:
    msg: "{{ __pve_quotas_on_nodes.failures }}"
  when: __pve_quotas_on_nodes.failures is truthy
