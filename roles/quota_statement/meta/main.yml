---
galaxy_info:
  author: The userquota.core maintainers
  description: Sum what each account and policy used over a period
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
