---
- name: Give Alice a web server and its database, or neither
  hosts: localhost
  gather_facts: false
  module_defaults:
    community.proxmox.proxmox_kvm: {node: node1, cores: 4, memory: 4096}
  tasks:
    - name: Deploy if all of it fits
      userquota.core.quota_admit:
        user: alice@ldap
        tasks:
          - name: Create the web server
            community.proxmox.proxmox_kvm: {vmid: 1001, name: web}
          - name: Create the database server
            community.proxmox.proxmox_kvm: {vmid: 1002, name: db}
          - name: Give the database a disk
            community.proxmox.proxmox_disk: {name: db, disk: scsi0, storage: tank, size: 100}
