---
- name: Read usage and findings
  userquota.core.quota_info:
    platform: "{{ quota_report_platform }}"
    users: "{{ quota_report_users }}"
    projects: "{{ quota_report_projects }}"
    tiers: "{{ quota_report_tiers }}"
    policies: "{{ quota_report_policies }}"
    accepted: "{{ quota_report_accepted }}"
    audit_log: "{{ __quota_report_audit_log if quota_report_audit_log else omit }}"
    audit_logs: "{{ __quota_report_audit_logs }}"
    policy_file: "{{ __quota_report_policy if quota_report_policy_file and quota_report_platform == 'proxmox' else omit }}"
    state_path: "{{ quota_report_state_path | default(omit, true) }}"
    podman_socket: "{{ quota_report_podman_socket | default(omit, true) }}"
  register: quota_report_info

- name: Write the files on the controller
  userquota.core.write_report:
    variable: quota_report_info
    name: "{{ quota_report_name }}"
    outputs: "{{ __quota_report_files }}"
    dir: "{{ quota_report_dir }}"
    mode: "{{ quota_report_mode }}"
    metrics_dir: "{{ quota_report_metrics_dir }}"
    metrics_mode: "{{ quota_report_metrics_mode }}"
    rows: "{{ quota_report_rows }}"
    details: "{{ __quota_report_selects }}"
    severity: "{{ quota_report_severity }}"
    changes_file: "{{ quota_report_changes_file | default(omit, true) }}"
    history: "{{ quota_report_history if quota_report_history and not __quota_report_selects else omit }}"
    history_gap: "{{ quota_report_history_gap }}"
  register: __quota_report

- name: Show usage, the fullest first
  ansible.builtin.debug:
    msg: "{{ __quota_report.table if __quota_report_yaml else __quota_report.table.splitlines() }}"
  when: "'table' in quota_report_outputs"

- name: Show where the page is
  ansible.builtin.debug:
    msg: "{{ __quota_report.files.html }}"
  when: __quota_report.files.html is defined

- name: Audit the findings
  when: quota_report_audit | bool
  block:
    # A failure is printed on one line, so the list gets a task of its own.
    - name: List the findings
      ansible.builtin.debug:
        msg: "{{ __quota_report.findings | join('\n') if __quota_report_yaml else __quota_report.findings }}"
      when: __quota_report.findings | length > 0

    - name: Fail on a finding
      ansible.builtin.assert:
        that: __quota_report.findings | length == 0
        fail_msg: >-
          Findings at or above {{ quota_report_severity }} on {{ quota_report_name }}:
          {{ __quota_report.findings | length }}.
        success_msg: No finding at or above {{ quota_report_severity }} on {{ quota_report_name }}.
