---
- name: Change the node's maintenance once, from the controller
  run_once: true
  module_defaults:
    userquota.core.pve_maintenance: "{{ pve_maintenance_connection }}"
  block:
    - name: Begin or end the maintenance
      userquota.core.pve_maintenance:
        node: "{{ pve_maintenance_node }}"
        state: "{{ pve_maintenance_state }}"
        wait_seconds: "{{ pve_maintenance_wait_seconds }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: __pve_maintenance

    - name: Say what comes next
      ansible.builtin.debug:
        msg: >-
          Node {{ pve_maintenance_node }} can go down. Guests with a published footprint:
          {{ __pve_maintenance.guests | length }}. When it is back, run this with -e pve_maintenance_state=absent.
      when: __pve_maintenance.maintenance and not ansible_check_mode
