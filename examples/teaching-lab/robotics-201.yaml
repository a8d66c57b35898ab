---
# A small course that ends later. Its VMs are linked clones on a storage that all nodes share.
name: robotics-201
separate-accounts: true
budget: {cores: 64}

defaults:
  managers: [robotics-lecturer@ldap, s1003@ldap]  # the tutor is a student in physics-101
  manager-boosts: {cores: 4, days: 7}
  contact: robotics-201@example.org
  allowed-bridges: [vmbr0]
  templates: [9001]
  expires: 2099-08-31

tiers:
  student: {cores: 4, memory-mib: 8G, instances: 2, disk-gib: {nas: 60}}

rosters:
  - file: robotics-201.csv
    user-column: Username
    email-column: E-mail
    realm: ldap
    tier: student

users: {}
