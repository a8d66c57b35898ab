---
- name: Create VMs within a quota
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Create a VM that fits
      userquota.core.quota_admit:
        user: alice@ldap
        task:
          community.proxmox.proxmox_kvm:
            {node: node1, vmid: 1001, name: web, cores: 6, memory: 8192, scsi: {scsi0: "tank:32"}}

    - name: Try one that does not
      userquota.core.quota_admit:
        user: alice@ldap
        task:
          community.proxmox.proxmox_kvm:
            {node: node1, vmid: 1002, name: db, cores: 4, memory: 8192}
        fail_on_denial: false
      register: second

    - name: Show why
      ansible.builtin.debug:
        var: second.msg
