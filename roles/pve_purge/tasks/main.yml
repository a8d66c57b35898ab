---
- name: Purge once for the whole cluster
  run_once: true
  module_defaults:
    userquota.core.pve_purge: "{{ pve_purge_connection }}"
  block:
    - name: Find what is due, and delete it if that is confirmed
      userquota.core.pve_purge:
        policies: "{{ pve_purge_policies }}"
        after_days: "{{ pve_purge_after_days }}"
        confirm: "{{ pve_purge_confirm }}"
        backup_storage: "{{ omit if pve_purge_backup_storage is none else pve_purge_backup_storage }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: __pve_purge

    - name: List it
      ansible.builtin.debug:
        msg: "{{ {__pve_purge_heading: __pve_purge.changes, 'Not due': __pve_purge.waiting, 'Backups made': __pve_purge.backups} }}"
      vars:
        __pve_purge_heading: >-
          {{ 'Done' if pve_purge_confirm | bool and not ansible_check_mode
          else 'Nothing was deleted. With pve_purge_confirm=true, and without --check, this is done' }}

  # One guest that fails does not keep the other accounts from being offboarded, and no later run knows of their datasets.
  always:
    - name: Remove the datasets of storages that have gone
      ansible.builtin.include_role:
        name: userquota.core.pve_quotas
        tasks_from: free_datasets
        apply:
          run_once: true
      vars:
        __pve_quotas_result: "{{ __pve_purge }}"
      when: __pve_purge.freed_datasets is defined
