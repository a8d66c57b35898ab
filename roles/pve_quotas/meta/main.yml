---
galaxy_info:
  author: The userquota.core maintainers
  description: Provision a quota policy on a Proxmox VE cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
