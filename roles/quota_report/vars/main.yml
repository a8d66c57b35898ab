---
# A module would resolve a relative path against the playbook, which lies inside the collection.
__quota_report_policy: "{{ quota_report_policy_file | expanduser | realpath }}"
__quota_report_audit_log: >-
  {{ quota_report_audit_log | expanduser | realpath if quota_report_platform == 'proxmox' else quota_report_audit_log }}
__quota_report_logs: "{{ quota_report_audit_logs.split(',') if quota_report_audit_logs is string else quota_report_audit_logs }}"
__quota_report_audit_logs: >-
  {{ __quota_report_logs | select | map('expanduser') | map('realpath') | list
     if quota_report_platform == 'proxmox' else __quota_report_logs }}
__quota_report_selects: >-
  {{ [quota_report_users, quota_report_projects, quota_report_tiers, quota_report_policies] is any }}
# Metrics of a few accounts would stand beside the cluster's, and never be refreshed.
__quota_report_files: >-
  {{ ['page', 'csv', 'accounts'] | union([] if __quota_report_selects else ['metrics'])
     | select('in', quota_report_outputs) | list }}
# YAML output folds the items of a list, and JSON output puts a whole string on one line.
__quota_report_yaml: "{{ lookup('config', 'result_format', plugin_type='callback', plugin_name='default') == 'yaml' }}"
