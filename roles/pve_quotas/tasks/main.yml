---
- name: Provision the policy
  ansible.builtin.include_tasks: provision.yml
  when: __pve_quotas_has_file or __pve_quotas_has_variables or pve_quotas_absent is falsy

- name: Offboard users
  ansible.builtin.include_tasks: offboard.yml
  when: pve_quotas_absent is truthy
