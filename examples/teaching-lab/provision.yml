---
- name: Provision the class from its roster
  hosts: pve_nodes
  gather_facts: false
  pre_tasks:
    - name: Read the roster
      community.general.read_csv:
        path: "{{ playbook_dir }}/roster.csv"
      delegate_to: localhost
      become: false
      register: roster
  roles:
    - role: userquota.core.pve_quotas
      vars:
        pve_quotas_users: "{{ roster.list }}"
