---
- name: Read usage and findings
  userquota.core.quota_info:
    platform: "{{ quota_report_platform }}"
    policy_file: "{{ __quota_report_policy if quota_report_policy_file and quota_report_platform == 'proxmox' else omit }}"
    state_path: "{{ quota_report_state_path | default(omit, true) }}"
    podman_socket: "{{ quota_report_podman_socket | default(omit, true) }}"
  register: quota_report_info

- name: Show usage, the fullest first
  vars:
    __quota_report_table: "{{ quota_report_info | userquota.core.usage_table(rows=quota_report_rows | int) }}"
  ansible.builtin.debug:
    msg: "{{ __quota_report_table if __quota_report_yaml else __quota_report_table.splitlines() }}"
  when: "'table' in quota_report_outputs"

- name: Write the files on the controller
  ansible.builtin.import_tasks: files.yml
  delegate_to: localhost
  become: false
  diff: false
  when: not ansible_check_mode

- name: Audit the findings
  ansible.builtin.import_tasks: audit.yml
  when: quota_report_audit | bool
