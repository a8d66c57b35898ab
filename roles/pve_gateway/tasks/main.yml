---
- name: Install or remove the gateway
  ansible.builtin.include_tasks:
    file: "{{ 'install' if pve_gateway_state == 'present' else 'remove' }}.yml"
