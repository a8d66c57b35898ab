---
- name: Run reclaim on a timer, on this machine
  hosts: localhost
  gather_facts: false
  roles:
    - userquota.core.pve_reclaim_timer
