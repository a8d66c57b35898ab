---
argument_specs:
  main:
    short_description: Provision a quota policy on a Proxmox VE cluster
    version_added: 1.0.0
    author: The userquota.core maintainers (@userquota)
    description:
      - Checks the policy, sets the private datasets on the nodes, and then the storages, pools, grants and records.
      - It runs once, whatever the hosts of the play, and talks to the API from the controller.
      - The policy comes either from O(pve_quotas_policy_file), or from one variable for each of its top-level keys.
    options:
      pve_quotas_policy_file:
        description:
          - A policy file on the controller.
          - A relative path is looked for in the folder that Ansible was started in, then in that of the playbook.
        type: path
        default: ""
      pve_quotas_users:
        description: The policy's C(users), as a dictionary of user to record, or as a list of rows from a roster.
        type: raw
        default: {}
      pve_quotas_tiers:
        description: The policy's C(tiers).
        type: dict
        default: {}
      pve_quotas_defaults:
        description: The policy's C(defaults).
        type: dict
        default: {}
      pve_quotas_admins:
        description: The policy's C(admins).
        type: list
        elements: str
        default: []
      pve_quotas_groups:
        description: The policy's C(groups), which share a budget.
        type: dict
        default: {}
      pve_quotas_proxmox_groups:
        description: The policy's C(proxmox-groups), which gives a tier to every member of a Proxmox group.
        type: dict
        default: {}
      pve_quotas_private_storage:
        description: The policy's C(private-storage).
        type: dict
        default: {}
      pve_quotas_exclusive:
        description: Offboard every published user whom the policy does not name.
        type: bool
        default: false
      pve_quotas_create_users:
        description: Create missing user entries, without a password.
        type: bool
        default: true
      pve_quotas_absent:
        description: Users to offboard. With no policy, the role does only that.
        type: list
        elements: str
        default: []
      pve_quotas_connection: &connection
        description:
          - Options for M(userquota.core.pve_user_quota), such as C(api_host), C(api_token_secret) and C(audit_log).
          - Those that are left out come from C(module_defaults) or the environment.
        type: dict
        default: {}
      pve_quotas_nodes: &nodes
        description:
          - Each Proxmox node that holds private datasets, with the inventory host that reaches it.
          - By default the hosts of the group C(pve_nodes), each taken for the node that is its name up to the first dot.
        type: dict

  offboard:
    short_description: Remove users' quotas, keeping their data
    version_added: 1.0.0
    author: The userquota.core maintainers (@userquota)
    description:
      - Removes records and grants. A pool, storage or dataset goes only if provisioning made it and it is empty.
    options:
      pve_quotas_absent:
        description: The users to offboard.
        type: list
        elements: str
        default: []
      pve_quotas_connection: *connection
      pve_quotas_nodes: *nodes
