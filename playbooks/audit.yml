---
- name: Report usage, then fail on a finding
  ansible.builtin.import_playbook: report.yml
  vars:
    quota_report_audit: true
