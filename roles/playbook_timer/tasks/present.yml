---
- name: Check that there is something to connect to
  ansible.builtin.assert:
    that: __playbook_timer_environment.PROXMOX_HOST | default('') | length > 0 or playbook_timer_arguments | length > 0
    fail_msg: >-
      Export the PROXMOX_* variables, which the scheduled run will keep; or name an inventory or a file of variables
      in the timer's arguments.
    quiet: true

- name: Check the schedule
  ansible.builtin.command:
    argv: [systemd-analyze, calendar, "{{ playbook_timer_schedule }}"]
  changed_when: false
  check_mode: false

- name: Make the timer's directory
  ansible.builtin.file:
    path: "{{ __playbook_timer_dir }}"
    state: directory
    mode: "0700"
  register: __playbook_timer_home

- name: Write the script, its variables and its credentials
  ansible.builtin.template:
    src: "{{ item.name }}.j2"
    dest: "{{ __playbook_timer_dir }}/{{ item.name }}"
    mode: "{{ item.mode }}"
  loop:
    - {name: environment, mode: "0600"}
    - {name: vars.json, mode: "0600"}
    - {name: run, mode: "0700"}
  diff: false

- name: Write the service and the timer
  become: true
  ansible.builtin.template:
    src: "unit{{ item | splitext | last }}.j2"
    dest: "{{ playbook_timer_unit_dir }}/{{ item }}"
    mode: "0644"
  loop: "{{ __playbook_timer_units }}"
  register: __playbook_timer_written

- name: Start the timer
  become: true
  ansible.builtin.systemd_service:
    name: "{{ playbook_timer_name }}.timer"
    enabled: true
    state: "{{ 'restarted' if __playbook_timer_written is changed else 'started' }}"
    daemon_reload: "{{ __playbook_timer_written is changed }}"
  when:
    - playbook_timer_start | bool
    - not (ansible_check_mode and __playbook_timer_written is changed)
