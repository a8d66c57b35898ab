---
- name: Transfer once, from the controller
  run_once: true
  module_defaults:
    userquota.core.pve_transfer: "{{ pve_transfer_connection }}"
  block:
    - name: Require one receiver
      ansible.builtin.assert:
        that: (pve_transfer_user is truthy) != (pve_transfer_project is truthy)
        fail_msg: Name who receives the guests in either pve_transfer_user or pve_transfer_project.
        quiet: true

    - name: Move the guests into the receiver's pool
      userquota.core.pve_transfer:
        vmids: "{{ pve_transfer_vmids }}"
        user: "{{ pve_transfer_user or omit }}"
        project: "{{ pve_transfer_project or omit }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
