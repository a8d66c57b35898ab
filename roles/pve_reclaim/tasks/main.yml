---
- name: Reclaim once for the whole cluster
  run_once: true
  module_defaults:
    userquota.core.pve_reclaim: "{{ pve_reclaim_connection }}"
  block:
    - name: End leases, lock expired accounts, and send notices
      userquota.core.pve_reclaim:
        smtp_host: "{{ pve_reclaim_smtp_host or omit }}"
        smtp_port: "{{ pve_reclaim_smtp_port }}"
        smtp_security: "{{ pve_reclaim_smtp_security or omit }}"
        smtp_user: "{{ pve_reclaim_smtp_user or omit }}"
        smtp_password: "{{ pve_reclaim_smtp_password or omit }}"
        smtp_ca_path: "{{ pve_reclaim_smtp_ca_path or omit }}"
        smtp_validate_certs: "{{ pve_reclaim_smtp_validate_certs }}"
        sender: "{{ pve_reclaim_from or omit }}"
        timezone: "{{ pve_reclaim_timezone }}"
        page_url: "{{ pve_reclaim_page_url or omit }}"
        shutdown_timeout: "{{ pve_reclaim_shutdown_timeout }}"
        policies: "{{ pve_reclaim_policies }}"
        purge_policies: "{{ pve_purge_policies | default(omit) }}"
        purge_after_days: "{{ pve_purge_after_days | default(omit) }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
