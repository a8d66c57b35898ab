---
galaxy_info:
  author: The userquota.core maintainers
  description: Delete the guests and backups of Proxmox VE accounts that have long been locked
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
