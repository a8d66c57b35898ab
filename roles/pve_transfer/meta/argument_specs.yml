---
argument_specs:
  main:
    short_description: Move Proxmox VE guests into a user's or a project's pool
    version_added: 1.1.0
    author: The userquota.core maintainers (@userquota)
    description:
      - Moves all of the guests if they fit the receiver's quota, and otherwise none.
      - It runs once, whatever the hosts of the play, and talks to the API from the controller.
    options:
      pve_transfer_vmids:
        description: The guests.
        type: list
        elements: int
        required: true
      pve_transfer_user:
        description: The user who receives them. Set this or O(pve_transfer_project).
        type: str
        default: ""
      pve_transfer_project:
        description: The project that receives them.
        type: str
        default: ""
      pve_transfer_connection:
        description:
          - The provisioning account's options for M(userquota.core.pve_transfer), such as C(api_host) and C(audit_log).
          - Those that are left out come from C(module_defaults) or the environment.
        type: dict
        default: {}
