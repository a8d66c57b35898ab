---
- name: Lift the rule  # noqa: command-instead-of-module
  ansible.builtin.command:
    cmd: systemctl disable --now {{ __pve_gateway_port_unit }}
    removes: /etc/systemd/system/{{ __pve_gateway_port_unit }}

- name: Remove its unit
  ansible.builtin.file:
    path: /etc/systemd/system/{{ __pve_gateway_port_unit }}
    state: absent
  notify: Reload systemd for the gateway
