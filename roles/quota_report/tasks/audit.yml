---
- name: Pick the findings that count
  ansible.builtin.set_fact:
    __quota_report_findings: "{{ quota_report_info | userquota.core.finding_lines(severity=quota_report_severity) }}"

# A failure is printed on one line, so the list gets a task of its own.
- name: List the findings
  ansible.builtin.debug:
    msg: "{{ __quota_report_findings | join('\n') if __quota_report_yaml else __quota_report_findings }}"
  when: __quota_report_findings | length > 0

- name: Fail on a finding
  ansible.builtin.assert:
    that: __quota_report_findings | length == 0
    fail_msg: >-
      Findings at or above {{ quota_report_severity }} on {{ quota_report_name }}:
      {{ __quota_report_findings | length }}.
    success_msg: No finding at or above {{ quota_report_severity }} on {{ quota_report_name }}.
