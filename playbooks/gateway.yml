---
- name: Install the quota gateway
  hosts: pve_gateways
  gather_facts: false
  any_errors_fatal: true  # the port is closed only once every gateway works
  roles:
    - userquota.core.pve_gateway

- name: Close or open port 8006, if asked to
  hosts: "{{ groups['pve_nodes'] | default(groups['pve_gateways']) | default('pve_nodes') }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Set who may reach port 8006
      ansible.builtin.include_role:
        name: userquota.core.pve_gateway
        tasks_from: api_port
