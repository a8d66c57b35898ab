---
argument_specs:
  main:
    short_description: Keep quotas working while a Proxmox VE node is down for planned work
    version_added: 1.1.0
    author: The userquota.core maintainers (@userquota)
    description:
      - Closes a node to admissions, waits for its holds to end, and publishes the footprints of its guests.
      - While the node is offline those count, so its users can go on working on the other nodes.
    options:
      pve_maintenance_node:
        description: The node, as Proxmox names it.
        type: str
        required: true
      pve_maintenance_state:
        description: V(present) begins the maintenance, and V(absent) ends it.
        type: str
        choices: [present, absent]
        default: present
      pve_maintenance_wait_seconds:
        description: How long to wait for the holds on the node.
        type: int
        default: 900
      pve_maintenance_connection:
        description:
          - An administrator's connection options for M(userquota.core.pve_maintenance), such as C(api_host).
          - Those that are left out come from C(module_defaults) or the environment.
        type: dict
        default: {}
