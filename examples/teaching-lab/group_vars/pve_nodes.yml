---
pve_quotas_private_storage:
  parent: tank/users
  sparse: true

pve_quotas_defaults:
  tier: student
  allowed-bridges: [vmbr0]
  media-storages: [local]
  templates: [9000]

pve_quotas_tiers:
  student:
    cores: 4
    memory-mib: 8192
    instances: 3
    private-disk-gib: 40
    running: {instances: 2}
    per-guest: {cores: 2}
  project:
    cores: 8
    memory-mib: 16384
    instances: 6
    private-disk-gib: 100
  tutor:
    cores: 16
    memory-mib: 32768
    instances: 12
    private-disk-gib: 200
    backups: {total: 10, per-guest: 2}

pve_quotas_admins: [root@pam]
