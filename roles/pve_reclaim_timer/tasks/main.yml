---
- name: Install or remove the timer
  ansible.builtin.include_role:
    name: userquota.core.playbook_timer
  vars:
    playbook_timer_playbook: userquota.core.reclaim
    playbook_timer_title: The playbook reclaim
    playbook_timer_vars: "{{ pve_reclaim_timer_vars }}"
    playbook_timer_state: "{{ pve_reclaim_timer_state }}"
    playbook_timer_name: "{{ pve_reclaim_timer_name }}"
    playbook_timer_schedule: "{{ pve_reclaim_timer_schedule }}"
    playbook_timer_notify: "{{ pve_reclaim_timer_notify }}"
    playbook_timer_dir: "{{ pve_reclaim_timer_dir }}"
    playbook_timer_environment: "{{ pve_reclaim_timer_environment }}"
    playbook_timer_arguments: "{{ pve_reclaim_timer_arguments }}"
    playbook_timer_unit_dir: "{{ pve_reclaim_timer_unit_dir }}"
    playbook_timer_start: "{{ pve_reclaim_timer_start }}"
