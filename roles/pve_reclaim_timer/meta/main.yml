---
galaxy_info:
  author: The userquota.core maintainers
  description: Run the playbook reclaim from a systemd timer
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
