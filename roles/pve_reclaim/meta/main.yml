---
galaxy_info:
  author: The userquota.core maintainers
  description: End leases on Proxmox VE, lock expired accounts, and send notices
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
