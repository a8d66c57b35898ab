---
pve_reclaim_timer_state: present
pve_reclaim_timer_name: userquota-reclaim
pve_reclaim_timer_schedule: "*:0/10"
pve_reclaim_timer_notify: ""
pve_reclaim_timer_dir: "~/.local/state/{{ pve_reclaim_timer_name }}"
pve_reclaim_timer_environment: {}
pve_reclaim_timer_vars: "{{ dict(__pve_reclaim_timer_var_names | zip(query('vars', *__pve_reclaim_timer_var_names))) }}"
pve_reclaim_timer_arguments: []
pve_reclaim_timer_unit_dir: /etc/systemd/system
pve_reclaim_timer_start: true
