---
playbook_timer_state: present
playbook_timer_schedule: "*:0/15"
playbook_timer_notify: ""
playbook_timer_dir: "~/.local/state/{{ playbook_timer_name }}"
playbook_timer_environment: {}
playbook_timer_vars: {}
playbook_timer_arguments: []
playbook_timer_unit_dir: /etc/systemd/system
playbook_timer_start: true
