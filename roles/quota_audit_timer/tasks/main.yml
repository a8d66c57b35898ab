---
- name: Install or remove the scheduled audit
  ansible.builtin.include_tasks: "{{ quota_audit_timer_state }}.yml"
