---
- name: Ask whether Alice has room
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Decide, and hold nothing
      userquota.core.quota_admit:
        user: alice@ldap
        resources: {cores: 20, memory_mib: 8192, instances: 1, disk_gib: {tank: 32}}
        state: checked
        fail_on_denial: false
      register: verdict

    - name: Say what does not fit
      ansible.builtin.debug:
        msg: "{{ item.message }}"
      loop: "{{ verdict.violations }}"
