---
galaxy_info:
  author: The userquota.core maintainers
  description: Make a least-privilege Proxmox VE account and token for pipelines
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
