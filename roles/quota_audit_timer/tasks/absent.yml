---
- name: Stop the timer
  become: true
  ansible.builtin.systemd_service:
    name: "{{ quota_audit_timer_name }}.timer"
    enabled: false
    state: stopped
  when:
    - quota_audit_timer_start | bool
    - (quota_audit_timer_unit_dir ~ '/' ~ quota_audit_timer_name ~ '.timer') is exists

- name: Remove the service and the timer
  become: true
  ansible.builtin.file:
    path: "{{ quota_audit_timer_unit_dir }}/{{ item }}"
    state: absent
  loop: "{{ __quota_audit_timer_units }}"

- name: Remove the script, its variables and its credentials
  ansible.builtin.file:
    path: "{{ __quota_audit_timer_dir }}/{{ item }}"
    state: absent
  loop: [run, vars.json, environment]
