---
runner_cores: 2
runner_memory_mib: 4096
runner_disk_gib: 20
runners_per_team: 4

fleet_cores: !vault |
  $ANSIBLE_VAULT;1.1;AES256
  62373861323433383233383465383936613962323833353962353336373134363965316439353134
  6439383661613632323536323833313461646661636231650a363032373766373731303265353233
  65383735316630396166386564326235313034366533366163333437396663373934346638663533
  3238643030616333660a323737363166303036386463623539373731363536333238356438366230
  6234

pve_quotas_defaults:
  access: gated
  instances: "{{ runners_per_team }}"
  cores: "{{ runners_per_team * runner_cores }}"
  memory-mib: "{{ runners_per_team * runner_memory_mib }}"
  disk-gib:
    tank: "{{ runners_per_team * runner_disk_gib }}"
  net-rate: 200
  allowed-bridges: [vmbr1]

pve_quotas_users:
  ci-web@pve: {vmid-range: [2000, 2099]}
  ci-data@pve: {vmid-range: [2100, 2199]}

pve_quotas_groups:
  fleet:
    members: "{{ pve_quotas_users | list }}"
    cores: "{{ fleet_cores }}"
