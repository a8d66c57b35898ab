---
quota_report_platform: "{{ 'podman' if 'workspace_hosts' in group_names else 'proxmox' }}"
quota_report_name: >-
  {{ inventory_hostname if quota_report_platform == 'podman' else 'proxmox' }}{{ '-selection' if __quota_report_selects else '' }}
quota_report_users: []
quota_report_projects: []
quota_report_tiers: []
quota_report_policies: []
quota_report_outputs: [table, page, csv, metrics]
quota_report_rows: 50
quota_report_dir: ~/userquota-reports
quota_report_mode: "0600"
quota_report_metrics_dir: "{{ quota_report_dir }}"
quota_report_metrics_mode: "{{ quota_report_mode if quota_report_metrics_dir == quota_report_dir else '0644' }}"
quota_report_audit: false
quota_report_severity: warning
quota_report_accepted: []
quota_report_changes_file: ""
quota_report_history: ""
quota_report_history_gap: 65
quota_report_audit_log: ""
quota_report_audit_logs: []
quota_report_policy_file: ""
quota_report_state_path: "{{ cows_quotas_state_path | default('') }}"
quota_report_podman_socket: ""
