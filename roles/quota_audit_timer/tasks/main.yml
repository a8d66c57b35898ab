---
- name: Install or remove the timer
  ansible.builtin.include_role:
    name: userquota.core.playbook_timer
  vars:
    playbook_timer_playbook: userquota.core.report
    playbook_timer_title: The quota audit
    playbook_timer_vars: "{{ quota_audit_timer_vars | combine(__quota_audit_timer_fixed_vars) }}"
    playbook_timer_state: "{{ quota_audit_timer_state }}"
    playbook_timer_name: "{{ quota_audit_timer_name }}"
    playbook_timer_schedule: "{{ quota_audit_timer_schedule }}"
    playbook_timer_notify: "{{ quota_audit_timer_notify }}"
    playbook_timer_dir: "{{ quota_audit_timer_dir }}"
    playbook_timer_environment: "{{ quota_audit_timer_environment }}"
    playbook_timer_arguments: "{{ quota_audit_timer_arguments }}"
    playbook_timer_unit_dir: "{{ quota_audit_timer_unit_dir }}"
    playbook_timer_start: "{{ quota_audit_timer_start }}"
