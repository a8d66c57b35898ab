---
all:
  vars:
    simulator_dir: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/simulator"
    pve_quotas_connection:
      api_host: 127.0.0.1
      api_port: "{{ lookup('file', simulator_dir ~ '/url') | urlsplit('port') }}"
      api_user: root@pam
      api_token_id: demo
      api_token_secret: demo-secret
      ca_path: "{{ simulator_dir }}/ca.pem"

pve_nodes:
  hosts:
    node1:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
  vars:
    pve_quotas_private_storage: {parent: tank/users}
    pve_quotas_admins: [root@pam]
    pve_quotas_tiers:
      student: {cores: 4, memory-mib: 8192, instances: 2, private-disk-gib: 1.5, allowed-bridges: [vmbr0]}
    pve_quotas_users:
      alice@ldap: {tier: student, cores: 16}
      bob@ldap: {tier: student, access: gated}
