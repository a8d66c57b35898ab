---
quota_statement_history: "{{ quota_report_history | default('') }}"
quota_statement_from: ""
quota_statement_to: ""
quota_statement_dir: "{{ quota_report_dir | default('~/userquota-reports') }}"
quota_statement_mode: "{{ quota_report_mode | default('0600') }}"
quota_statement_rows: 50
