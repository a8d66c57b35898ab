---
# A module would resolve a relative path against the playbook, which lies inside the collection.
__quota_report_stem: "{{ quota_report_dir | expanduser | realpath }}/userquota-{{ quota_report_name }}"
__quota_report_metrics: "{{ quota_report_metrics_dir | expanduser | realpath }}/userquota-{{ quota_report_name }}.prom"
__quota_report_policy: "{{ quota_report_policy_file | expanduser | realpath }}"
# YAML output folds the items of a list, and JSON output puts a whole string on one line.
__quota_report_yaml: "{{ lookup('config', 'result_format', plugin_type='callback', plugin_name='default') == 'yaml' }}"
