---
# A large first-year course. Each student's disks lie on a ZFS dataset of their own, which stays bounded everywhere.
name: physics-101
separate-accounts: true
budget: {running: {memory-mib: 256G}}
private-storage: {parent: tank/users, sparse: true}

defaults:
  managers: [physics-lecturer@ldap]
  manager-groups: [physics-tutors-ldap]
  manager-boosts: {cores: 8, memory-mib: 16G, days: 14}
  contact: physics-101@example.org
  allowed-bridges: [vmbr0]
  media-storages: [local]
  templates: [9000]
  lease: 72
  expires: 2099-06-30
  grace-days: 7

tiers:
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

rosters:
  - file: physics-101.csv
    user-column: Username
    email-column: E-mail
    ignore-columns: [Name]
    realm: ldap
    tier: student

# Exceptions. An entry here merges over that student's row.
users: {}
