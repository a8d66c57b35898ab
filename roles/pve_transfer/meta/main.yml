---
galaxy_info:
  author: The userquota.core maintainers
  description: Move Proxmox VE guests into a user's or a project's pool
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
