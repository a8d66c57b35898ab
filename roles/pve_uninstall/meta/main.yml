---
galaxy_info:
  author: The userquota.core maintainers
  description: Remove this collection's records, roles and accounts from a Proxmox VE cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
