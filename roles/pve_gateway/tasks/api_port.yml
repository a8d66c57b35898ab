---
- name: Close or open port 8006
  ansible.builtin.include_tasks:
    file: "{{ 'close' if pve_gateway_api_port == 'closed' else 'open' }}_api_port.yml"
  when: pve_gateway_api_port != 'unchanged'
