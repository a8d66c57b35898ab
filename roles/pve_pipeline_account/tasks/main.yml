---
- name: Make the account once, from the controller
  run_once: true
  module_defaults:
    userquota.core.pve_pipeline_account: "{{ pve_pipeline_account_connection }}"
  vars:
    # A module runs in the playbook's folder, which for a playbook run by name lies inside the collection.
    __pve_pipeline_account_file: "{{ pve_pipeline_account_secret_file | expanduser | realpath }}"
  block:
    - name: Set the account, its token and its grants
      userquota.core.pve_pipeline_account:
        user: "{{ pve_pipeline_account_user }}"
        token_name: "{{ pve_pipeline_account_token_name }}"
        secret_file: "{{ __pve_pipeline_account_file }}"
        manage_guests: "{{ pve_pipeline_account_manage_guests }}"
        read_backups: "{{ pve_pipeline_account_read_backups }}"
        regenerate: "{{ pve_pipeline_account_regenerate }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Keep the secret for later tasks
      ansible.builtin.set_fact:
        pve_pipeline_account_token_secret: "{{ lookup('ansible.builtin.file', __pve_pipeline_account_file) }}"
      when: __pve_pipeline_account_file is file
      no_log: true

    - name: Say what a pipeline needs
      ansible.builtin.debug:
        msg:
          - PROXMOX_USER={{ pve_pipeline_account_user }}
          - PROXMOX_TOKEN_ID={{ pve_pipeline_account_token_name }}
          - PROXMOX_TOKEN_SECRET is in {{ __pve_pipeline_account_file }}
      when: __pve_pipeline_account_file is file
