---
- name: Stop the gateway once its requests have ended
  ansible.builtin.script:
    cmd: stop.sh
    removes: /etc/systemd/system/userquota-gateway.socket

- name: Remove its units, settings and code
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: >-
    {{ __pve_gateway_units | map('regex_replace', '^', '/etc/systemd/system/') | list
    + [__pve_gateway_settings, __pve_gateway_rotation, __pve_gateway_code] }}
  notify: Reload systemd for the gateway

- name: Withdraw the token, unless other gateways stay
  ansible.builtin.include_tasks: token.yml
  when: >-
    groups['pve_gateways'] | default([]) | difference(ansible_play_hosts_all) | length == 0
    and ansible_play_hosts_all | map('extract', hostvars, 'pve_gateway_state') | map('default', pve_gateway_state) | unique | list == ['absent']
