---
- name: Report usage against quotas
  # Every workspace host; and the Proxmox cluster, when one is named or there is nothing else to report on.
  hosts: "{{ __workspace_hosts + (['localhost'] if lookup('env', 'PROXMOX_HOST') or not __workspace_hosts else []) }}"
  gather_facts: false
  vars:
    __workspace_hosts: "{{ groups.workspace_hosts | default([]) }}"
  roles:
    - userquota.core.quota_report
