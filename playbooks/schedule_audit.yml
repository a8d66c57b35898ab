---
- name: Run the audit on a timer, on this machine
  hosts: localhost
  gather_facts: false
  roles:
    - userquota.core.quota_audit_timer
