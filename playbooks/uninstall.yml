---
# The port opens first: once the gateway has gone, it is everybody's only way in.
- name: Open port 8006
  hosts: "{{ groups['pve_nodes'] | default([]) or groups['pve_gateways'] | default([]) or 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Lift the rule
      ansible.builtin.include_role:
        name: userquota.core.pve_gateway
        tasks_from: open_api_port
      when: group_names | intersect(['pve_nodes', 'pve_gateways']) is truthy

- name: Make sure that the cluster can be cleared, before anything is removed
  hosts: "{{ groups['pve_nodes'] | default([]) or 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Check the cluster and the privileges
      ansible.builtin.include_role:
        name: userquota.core.pve_uninstall
        tasks_from: cluster
      vars:
        __pve_uninstall_state: checked

- name: Remove the timers from this machine
  hosts: localhost
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Remove the scheduled audit
      ansible.builtin.include_role:
        name: userquota.core.quota_audit_timer
      vars:
        quota_audit_timer_state: absent

    - name: Remove the timer of reclaim
      ansible.builtin.include_role:
        name: userquota.core.pve_reclaim_timer
      vars:
        pve_reclaim_timer_state: absent

- name: Remove the gateways
  hosts: "{{ groups['pve_gateways'] | default([]) or 'localhost' }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Stop the gateway, and remove its files
      ansible.builtin.include_role:
        name: userquota.core.pve_gateway
        tasks_from: remove
      when: "'pve_gateways' in group_names"

- name: Remove the records, roles and accounts
  hosts: "{{ groups['pve_nodes'] | default([]) or 'localhost' }}"
  gather_facts: false
  roles:
    - userquota.core.pve_uninstall
