---
# apt reads all of its lists even when there is nothing to do, and cannot refresh them on a node with no subscription.
- name: See which packages are there
  ansible.builtin.command:
    argv: "{{ ['dpkg-query', '--show', '--showformat=${db:Status-Status}\n'] + __pve_gateway_wanted }}"
  register: __pve_gateway_found
  changed_when: false
  failed_when: __pve_gateway_found.rc not in [0, 1]
  check_mode: false

- name: Install the missing ones
  ansible.builtin.apt:
    name: "{{ __pve_gateway_wanted }}"
    install_recommends: false
  when: __pve_gateway_found.stdout_lines != ['installed'] * __pve_gateway_wanted | length
