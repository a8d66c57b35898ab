---
galaxy_info:
  author: The userquota.core maintainers
  description: Install the quota gateway in front of Proxmox VE as a systemd service
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
