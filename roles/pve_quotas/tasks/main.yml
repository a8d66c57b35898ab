---
- name: Provision the policy
  ansible.builtin.include_tasks: provision.yml
  when: __pve_quotas_has_file or __pve_quotas_has_variables or not __pve_quotas_offboards

- name: Offboard users and projects
  ansible.builtin.include_tasks: offboard.yml
  when: __pve_quotas_offboards
