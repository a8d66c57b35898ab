---
galaxy_info:
  author: The userquota.core maintainers
  description: Give each account of a course one clone of a Proxmox VE template
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
