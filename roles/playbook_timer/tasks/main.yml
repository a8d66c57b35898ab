---
- name: Install or remove the timer
  ansible.builtin.include_tasks: "{{ playbook_timer_state }}.yml"
