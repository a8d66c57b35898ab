---
galaxy_info:
  author: The userquota.core maintainers
  description: Report usage against quotas, and audit the findings
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
