---
- name: Give Alice a database server with OpenTofu
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Hold room for the VM
      userquota.core.quota_admit:
        user: alice@ldap
        request:
          node: node1
          vmid: 1002
          params: {cores: 4, memory: 8192, scsi0: "tank:32"}
        hold_seconds: 1800
      register: admission

    - name: Create it, and release the hold either way
      block:
        - name: Run the tool, with the pool that the VM must land in
          ansible.builtin.command:
            argv: [tofu, apply, -auto-approve, -var, "pool={{ admission.pool }}"]
          register: tool
          changed_when: "'0 added, 0 changed, 0 destroyed' not in tool.stdout"
      always:
        - name: Release the hold
          userquota.core.quota_admit:
            user: alice@ldap
            state: released
            hold: "{{ admission.hold }}"
            outcome: "{{ 'unknown' if tool is failed else 'known' }}"
