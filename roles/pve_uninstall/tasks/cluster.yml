---
- name: Check or remove the records, roles and accounts  # noqa: run-once[task]
  userquota.core.pve_uninstall:
    keep_access: "{{ pve_uninstall_keep_access }}"
    state: "{{ __pve_uninstall_state | default('absent') }}"
  module_defaults:
    userquota.core.pve_uninstall: "{{ pve_uninstall_connection }}"
  run_once: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  register: __pve_uninstall
