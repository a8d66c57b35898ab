---
galaxy_info:
  author: The userquota.core maintainers
  description: Keep quotas working while a Proxmox VE node is down for planned work
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
