---
- name: Verify
  hosts: localhost
  gather_facts: false
  module_defaults:
    group/userquota.core.proxmox: "{{ pve_quotas_connection }}"
  tasks:
    - name: Ask for all of a user's cores, and for one more
      userquota.core.quota_admit:
        user: alice@ldap
        resources: {cores: "{{ item }}"}
        state: checked
        fail_on_denial: false
      loop: [16, 17]
      register: verdicts

    - name: Check that the soft and the hard cap are set
      ansible.builtin.assert:
        that:
          - verdicts.results | map(attribute='admitted') | list == [true, false]
          - datasets['tank/users/uq-alice'].quota == 1.5 * 2**30
      vars:
        datasets: "{{ lookup('file', lookup('env', 'FAKE_ZFS_STATE')) | from_json }}"
