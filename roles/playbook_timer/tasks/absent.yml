---
- name: Stop the timer
  become: true
  ansible.builtin.systemd_service:
    name: "{{ playbook_timer_name }}.timer"
    enabled: false
    state: stopped
  when:
    - playbook_timer_start | bool
    - (playbook_timer_unit_dir ~ '/' ~ playbook_timer_name ~ '.timer') is exists

- name: Remove the service and the timer
  become: true
  ansible.builtin.file:
    path: "{{ playbook_timer_unit_dir }}/{{ item }}"
    state: absent
  loop: "{{ __playbook_timer_units }}"
  when: (playbook_timer_unit_dir ~ '/' ~ item) is exists  # with no unit there, no sudo is needed

- name: Remove the script, its variables and its credentials
  ansible.builtin.file:
    path: "{{ __playbook_timer_dir }}/{{ item }}"
    state: absent
  loop: [run, vars.json, environment]
