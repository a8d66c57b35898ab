---
# A dropped row ends that quota, but a file that was cut short empties no class.
pve_quotas_exclusive: true
pve_quotas_max_removals: 10

# reclaim's mails give the date of the purge from these too.
pve_purge_policies: [physics-101, robotics-201]
pve_purge_after_days: 30
