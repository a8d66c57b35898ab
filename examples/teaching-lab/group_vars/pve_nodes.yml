---
pve_quotas_name: physics-101

pve_quotas_rosters:
  - file: roster.csv
    user-column: Username
    realm: ldap
    ignore-columns: [Name]
    tier: student

# Exceptions. An entry here takes the place of a row.
pve_quotas_users: {}

# A dropped row ends that quota, but a file that was cut short empties no class.
pve_quotas_exclusive: true
pve_quotas_max_removals: 10

pve_quotas_private_storage:
  parent: tank/users
  sparse: true

pve_quotas_defaults:
  allowed-bridges: [vmbr0]
  media-storages: [local]
  templates: ["{{ lab_template }}"]
  expires: 2099-06-30
  grace-days: 7

pve_quotas_tiers:
  student:
    cores: 4
    memory-mib: 8G
    instances: 3
    private-disk-gib: 40G
    running: {instances: 2}
    per-guest: {cores: 2}
  project:
    cores: 8
    memory-mib: 16G
    instances: 6
    private-disk-gib: 100G
  tutor:
    cores: 16
    memory-mib: 32G
    instances: 12
    private-disk-gib: 200G
    backups: {total: 10, per-guest: 2}
    backup-storages: [local]

lab_template: 9000
lab_node: node1
lab_tiers: [student, project]
