---
argument_specs:
  main:
    short_description: Give each account of a course one clone of a Proxmox VE template
    version_added: 2.0.0
    author: The userquota.core maintainers (@userquota)
    description:
      - Clones the template for each account that has no guest of that name, if that fits its quota.
      - It runs once, whatever the hosts of the play, and talks to the API from the controller.
    options:
      pve_hand_out_template:
        description: The VMID of the template.
        type: int
        required: true
      pve_hand_out_policies:
        description: The names of the policies whose accounts get a clone.
        type: list
        elements: str
        required: true
      pve_hand_out_name:
        description: The name of each clone. By default the template's.
        type: str
        default: ""
      pve_hand_out_nodes:
        description: The nodes to spread the clones over. By default all that can take them.
        type: list
        elements: str
        default: []
      pve_hand_out_full:
        description: Make full clones, even where linked ones would do.
        type: bool
        default: false
      pve_hand_out_parallel:
        description: How many VMs are cloned at a time.
        type: int
        default: 8
      pve_hand_out_connection:
        description:
          - A pipeline account's options for M(userquota.core.pve_hand_out), such as C(api_host) and C(audit_log).
          - Those that are left out come from C(module_defaults) or the environment.
        type: dict
        default: {}
