---
- name: Set the gateway's account and token  # noqa: run-once[task]
  userquota.core.pve_pipeline_account:
    user: "{{ pve_gateway_user }}"
    token_name: "{{ pve_gateway_token_name }}"
    secret_file: "{{ __pve_gateway_secret_file }}"
    manage_guests: false
    read_backups: true
    state: "{{ pve_gateway_state }}"
  module_defaults:
    userquota.core.pve_pipeline_account: "{{ pve_gateway_connection }}"
  run_once: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  when: not pve_gateway_token_secret
