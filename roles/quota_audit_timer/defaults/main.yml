---
quota_audit_timer_state: present
quota_audit_timer_name: userquota-audit
quota_audit_timer_schedule: "*:0/15"
quota_audit_timer_notify: ""
quota_audit_timer_dir: "~/.local/state/{{ quota_audit_timer_name }}"
quota_audit_timer_environment: {}
quota_audit_timer_vars: "{{ dict(__quota_audit_timer_var_names | zip(query('vars', *__quota_audit_timer_var_names))) }}"
quota_audit_timer_arguments: []
quota_audit_timer_unit_dir: /etc/systemd/system
quota_audit_timer_start: true
