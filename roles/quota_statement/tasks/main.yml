---
- name: Require a history
  ansible.builtin.assert:
    that: quota_statement_history is truthy
    fail_msg: Set quota_report_history to the file that your reports append their samples to.
    quiet: true

- name: Sum the period, and write the CSV file
  userquota.core.write_statement:
    history: "{{ quota_statement_history }}"
    from: "{{ quota_statement_from }}"
    to: "{{ quota_statement_to }}"
    dir: "{{ quota_statement_dir }}"
    mode: "{{ quota_statement_mode }}"
    rows: "{{ quota_statement_rows }}"
  register: __quota_statement

- name: Show the sums
  ansible.builtin.debug:
    msg: "{{ __quota_statement.table if __quota_statement_yaml else __quota_statement.table.splitlines() }}"

- name: Show where the CSV file is
  ansible.builtin.debug:
    msg: "{{ __quota_statement.file }}"
  when: __quota_statement.file is truthy
