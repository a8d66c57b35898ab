---
argument_specs:
  main:
    short_description: Provision a quota policy on a Proxmox VE cluster
    version_added: 1.0.0
    author: The userquota.core maintainers (@userquota)
    description:
      - Checks the policy, sets the private datasets or Ceph pools, and then the storages, pools, grants and records.
      - It runs once, whatever the hosts of the play, and talks to the API from the controller.
      - The policy comes either from O(pve_quotas_policy_file), or from one variable for each of its top-level keys.
    options:
      pve_quotas_policy_file:
        description:
          - A policy file on the controller.
          - A relative path is looked for in the folder that Ansible was started in, then in that of the playbook.
        type: path
        default: ""
      pve_quotas_name:
        description: The policy's C(name). A policy changes only the records of its own name.
        type: str
        default: ""
        version_added: 1.1.0
      pve_quotas_users:
        description: The policy's C(users), as a dictionary of user to record, or as a list of rows from a roster.
        type: raw
        default: {}
      pve_quotas_rosters:
        description: The policy's C(rosters). A relative path starts from the current folder, the playbook's or the inventory's.
        type: list
        elements: raw
        default: []
        version_added: 1.1.0
      pve_quotas_projects:
        description: The policy's C(projects).
        type: dict
        default: {}
        version_added: 1.1.0
      pve_quotas_tiers:
        description: The policy's C(tiers).
        type: dict
        default: {}
      pve_quotas_defaults:
        description: The policy's C(defaults).
        type: dict
        default: {}
      pve_quotas_admins:
        description: The policy's C(admins). With O(pve_quotas_name), an empty list leaves the published ones alone.
        type: list
        elements: str
        default: []
      pve_quotas_separate_accounts:
        description: The policy's C(separate-accounts), which gives each user an account for this policy alone.
        type: bool
        default: false
        version_added: 2.0.0
      pve_quotas_budget:
        description: The policy's C(budget), which all of its accounts share.
        type: dict
        default: {}
        version_added: 2.0.0
      pve_quotas_groups:
        description: The policy's C(groups), which share a budget.
        type: dict
        default: {}
      pve_quotas_proxmox_groups:
        description: The policy's C(proxmox-groups), which gives a tier to every member of a Proxmox group.
        type: dict
        default: {}
      pve_quotas_private_media:
        description: The policy's C(private-media).
        type: dict
        default: {}
        version_added: 2.0.0
      pve_quotas_private_storage:
        description: The policy's C(private-storage).
        type: dict
        default: {}
      pve_quotas_exclusive:
        description: Offboard each account of this policy that it no longer lists.
        type: bool
        default: false
      pve_quotas_take_over:
        description: Also change the listed accounts and groups that belong to another policy.
        type: bool
        default: false
        version_added: 1.1.0
      pve_quotas_max_removals: &max_removals
        description: Fail before the first write if more accounts than this would be removed. By default there is no limit.
        type: int
        version_added: 1.1.0
      pve_quotas_disable_users: &disable_users
        description: Disable the entries of removed users, if provisioning created them.
        type: bool
        default: false
        version_added: 1.1.0
      pve_quotas_create_users:
        description: Create missing user entries, without a password.
        type: bool
        default: true
      pve_quotas_absent:
        description: Users to offboard. With no policy, the role does only that.
        type: list
        elements: str
        default: []
      pve_quotas_absent_projects: &absent_projects
        description: Projects to offboard.
        type: list
        elements: str
        default: []
        version_added: 1.1.0
      pve_quotas_absent_tiers: &absent_tiers
        description: Offboard the accounts of these tiers. It cannot go with a policy.
        type: list
        elements: str
        default: []
        version_added: 1.1.0
      pve_quotas_absent_policies: &absent_policies
        description: Offboard the accounts of the policies with these names. With tiers as well, an account must match both.
        type: list
        elements: str
        default: []
        version_added: 1.1.0
      pve_quotas_connection: &connection
        description:
          - Options for M(userquota.core.pve_user_quota), such as C(api_host), C(api_token_secret) and C(audit_log).
          - Those that are left out come from C(module_defaults) or the environment.
        type: dict
        default: {}
      pve_quotas_nodes: &nodes
        description:
          - Each Proxmox node that holds private datasets or reaches Ceph, with the inventory host that reaches it.
          - By default the hosts of the group C(pve_nodes), each taken for the node that is its name up to the first dot.
        type: dict

  offboard:
    short_description: Remove users' and projects' quotas, keeping their data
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
      pve_quotas_absent_projects: *absent_projects
      pve_quotas_absent_tiers: *absent_tiers
      pve_quotas_absent_policies: *absent_policies
      pve_quotas_max_removals: *max_removals
      pve_quotas_disable_users: *disable_users
      pve_quotas_connection: *connection
      pve_quotas_nodes: *nodes

  expire:
    short_description: Stop the guests of expired accounts, keeping their data
    version_added: 1.1.0
    author: The userquota.core maintainers (@userquota)
    description:
      - Leaves the accounts that are past C(expires) plus C(grace-days) the right to look, and shuts their guests down.
    options:
      pve_quotas_expire_policies:
        description: Act only on the accounts of the policies with these names. By default on all.
        type: list
        elements: str
      pve_quotas_shutdown_timeout:
        description: The seconds that guests get to shut down before they are stopped by force. By default 180.
        type: int
      pve_quotas_connection: *connection
