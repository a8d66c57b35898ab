---
galaxy_info:
  author: The userquota.core maintainers
  description: Set the settings and the users' quotas of a rootless Podman host
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
