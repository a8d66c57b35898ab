---
- name: Expire once for the whole cluster
  run_once: true
  module_defaults:
    userquota.core.pve_expiry: "{{ pve_quotas_connection }}"
  block:
    - name: Leave only the right to look, and shut the guests down
      userquota.core.pve_expiry:
        policies: "{{ pve_quotas_expire_policies | default(omit) }}"
        shutdown_timeout: "{{ pve_quotas_shutdown_timeout | default(omit) }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
