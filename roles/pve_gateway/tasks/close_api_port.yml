---
- name: Read the addresses of the cluster's nodes
  ansible.builtin.slurp:
    src: /etc/pve/.members
  register: __pve_gateway_members

- name: Read the address that the controller comes from
  ansible.builtin.command: printenv SSH_CONNECTION
  register: __pve_gateway_ssh
  changed_when: false
  failed_when: false
  check_mode: false
  vars:
    ansible_become: false  # sudo would drop the variable
  when: not pve_gateway_controller_address

- name: Read the addresses of the gateways that are not nodes
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", network]
  delegate_to: "{{ item }}"
  delegate_facts: true
  loop: "{{ groups['pve_gateways'] | default([]) | difference(groups['pve_nodes'] | default([])) }}"

- name: Refuse a list that would lock any of them out
  ansible.builtin.set_fact:
    __pve_gateway_rules: >-
      {{ pve_gateway_allow_from | userquota.core.api_port_rules(
           members=__pve_gateway_members.content | b64decode | from_json,
           nodes=groups['pve_nodes'] | default([inventory_hostname]),
           gateways=dict(__pve_gateway_apart | zip(__pve_gateway_apart | map('extract', hostvars, 'ansible_facts'))),
           controller=pve_gateway_controller_address or __pve_gateway_ssh.stdout.split(' ')[0]) }}
  vars:
    __pve_gateway_apart: "{{ groups['pve_gateways'] | default([]) | difference(groups['pve_nodes'] | default([])) }}"

- name: Install nftables
  ansible.builtin.import_tasks: packages.yml
  vars:
    __pve_gateway_wanted: [nftables]

- name: Write the rule
  ansible.builtin.template:
    src: "{{ __pve_gateway_port_unit }}.j2"
    dest: /etc/systemd/system/{{ __pve_gateway_port_unit }}
    mode: "0644"
  register: __pve_gateway_rule

- name: Apply it, now and at each boot
  ansible.builtin.systemd_service:
    name: "{{ __pve_gateway_port_unit }}"
    enabled: true
    daemon_reload: true
    state: "{{ 'reloaded' if __pve_gateway_rule is changed else 'started' }}"
  when: not (ansible_check_mode and __pve_gateway_rule is changed)
