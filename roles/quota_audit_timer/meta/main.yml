---
galaxy_info:
  author: The userquota.core maintainers
  description: Run the audit from a systemd timer, and report only what has changed
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
