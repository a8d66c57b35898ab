---
minor_changes:
  - >-
    The playbook ``userquota.core.hand_out`` gives each account of a course one clone of a template, within its quota,
    eight at a time and spread over the nodes. It names each account that it skipped, and why.
