---
- name: Give Alice a web server
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Create the VM if it fits
      userquota.core.quota_admit:
        user: alice@ldap
        task:
          community.proxmox.proxmox_kvm:
            node: node1
            name: web
            cores: 4
            memory: 8192
            scsi: {scsi0: "tank:32"}
      register: web

    - name: Add a data disk if it fits
      userquota.core.quota_admit:
        user: alice@ldap
        task:
          community.proxmox.proxmox_disk:
            vmid: "{{ web.vmid }}"
            disk: scsi1
            storage: tank
            size: 100
