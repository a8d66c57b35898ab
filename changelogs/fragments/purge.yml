---
minor_changes:
  - >-
    The playbook ``purge`` deletes the guests and backups of accounts that have been locked for 30 days, after a last backup
    if you ask for one, and offboards them. It only lists them until it is confirmed.
  - >-
    ``expire`` stores the day of a lock, from which ``purge`` counts. An account that is locked already gets the day of the
    next run.
  - >-
    The playbook ``uninstall`` opens port 8006, and removes the gateways, timers, records, roles and accounts. People keep
    their guests and exactly their privileges.
  - >-
    The teaching lab ends its term with ``purge``, in place of its ``teardown.yml``. If you copied that file, mind that it
    also deletes the VM of a student with an extension.
