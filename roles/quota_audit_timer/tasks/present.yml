---
- name: Check that there is something to audit
  ansible.builtin.assert:
    that: quota_audit_timer_environment.PROXMOX_HOST | default('') | length > 0 or quota_audit_timer_arguments | length > 0
    fail_msg: >-
      Export the PROXMOX_* variables, which the scheduled audit will keep; or name an inventory of workspace hosts in
      quota_audit_timer_arguments.
    quiet: true

- name: Check the schedule
  ansible.builtin.command:
    argv: [systemd-analyze, calendar, "{{ quota_audit_timer_schedule }}"]
  changed_when: false
  check_mode: false

- name: Make the audit's directory
  ansible.builtin.file:
    path: "{{ __quota_audit_timer_dir }}"
    state: directory
    mode: "0700"
  register: __quota_audit_timer_home

- name: Write the script, its variables and its credentials
  ansible.builtin.template:
    src: "{{ item.name }}.j2"
    dest: "{{ __quota_audit_timer_dir }}/{{ item.name }}"
    mode: "{{ item.mode }}"
  loop:
    - {name: environment, mode: "0600"}
    - {name: vars.json, mode: "0600"}
    - {name: run, mode: "0700"}
  diff: false

- name: Write the service and the timer
  become: true
  ansible.builtin.template:
    src: "audit{{ item | splitext | last }}.j2"
    dest: "{{ quota_audit_timer_unit_dir }}/{{ item }}"
    mode: "0644"
  loop: "{{ __quota_audit_timer_units }}"
  register: __quota_audit_timer_written

- name: Start the timer
  become: true
  ansible.builtin.systemd_service:
    name: "{{ quota_audit_timer_name }}.timer"
    enabled: true
    state: "{{ 'restarted' if __quota_audit_timer_written is changed else 'started' }}"
    daemon_reload: "{{ __quota_audit_timer_written is changed }}"
  when:
    - quota_audit_timer_start | bool
    - not (ansible_check_mode and __quota_audit_timer_written is changed)
