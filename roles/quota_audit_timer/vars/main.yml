---
__quota_audit_timer_var_names: "{{ query('varnames', '^quota_report_(?!info$)') }}"
__quota_audit_timer_fixed_vars:
  quota_report_audit: false
  quota_report_changes_file: "{{ quota_audit_timer_dir | expanduser | realpath }}/unsent"
