---
- name: Hand out once, from the controller
  run_once: true
  module_defaults:
    userquota.core.pve_hand_out: "{{ pve_hand_out_connection }}"
  block:
    - name: Clone the template for each account that lacks it
      userquota.core.pve_hand_out:
        template: "{{ pve_hand_out_template }}"
        policies: "{{ pve_hand_out_policies }}"
        name: "{{ pve_hand_out_name }}"
        nodes: "{{ pve_hand_out_nodes }}"
        full: "{{ pve_hand_out_full }}"
        parallel: "{{ pve_hand_out_parallel }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
      register: pve_hand_out_result

    - name: Say how many got one
      ansible.builtin.debug:
        msg: "{{ pve_hand_out_result.msg }}"
