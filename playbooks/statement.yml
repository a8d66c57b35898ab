---
- name: Sum what each account and policy used over a period
  hosts: localhost
  gather_facts: false
  roles:
    - userquota.core.quota_statement
