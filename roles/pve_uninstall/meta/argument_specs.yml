---
argument_specs:
  main:
    short_description: Remove this collection's records, roles and accounts from a Proxmox VE cluster
    version_added: 2.0.0
    author: The userquota.core maintainers (@userquota)
    description:
      - Removes all that the collection put on a cluster, but guests, volumes, users, and the pools and storages that hold any.
      - Use the playbook C(userquota.core.uninstall), which first opens port 8006 and removes the gateways and timers.
    options:
      pve_uninstall_keep_access:
        description: Whether people keep their privileges, through copies of the C(UQ-) roles.
        type: bool
        default: true
      pve_uninstall_connection:
        description:
          - An administrator's options for M(userquota.core.pve_uninstall), such as C(api_host) and C(audit_log).
          - Those that are left out come from C(module_defaults) or the environment.
        type: dict
        default: {}
