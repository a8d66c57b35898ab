---
argument_specs:
  main:
    short_description: Set the settings and the users' quotas of a rootless Podman host
    description:
      - Run it as the account that owns the workspaces. It writes only the state file, and needs no Podman.
    author: The userquota.core maintainers (@userquota)
    version_added: 1.0.0
    options:
      cows_quotas_host_settings:
        description: Options of M(userquota.core.cows_host_settings). One that is not given keeps its value.
        type: dict
        default: {}
        options:
          cpu_overbooking_factor:
            description: From V(0.1) to V(1000).
            type: float
          memory_overbooking_factor:
            description: From V(0.1) to V(1000).
            type: float
          storage_bytes:
            description: The host's storage in bytes or with a unit, as in V(2T). For information only.
            type: raw
          reserved_storage_bytes:
            description: The part of it that is kept for the host, for information only.
            type: raw
          allow_unenforced_limits:
            description: Admit workspaces even though Podman drops their limits.
            type: bool
          mount_root:
            description: The folder beneath which bind mounts count as storage.
            type: str
      cows_quotas_users:
        description:
          - Each user's whole record, as in O(userquota.core.cows_user_quota#module:users).
          - Users who are not named are left alone.
        type: dict
        default: {}
      cows_quotas_absent:
        description: Users whose records are removed, even if O(cows_quotas_users) names them. Their workspaces stay.
        type: list
        elements: str
        default: []
      cows_quotas_state_path:
        description: The state file, when it is not where the modules look by themselves.
        type: str
        default: ""
