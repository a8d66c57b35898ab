---
argument_specs:
  main:
    short_description: Delete the guests and backups of Proxmox VE accounts that have long been locked
    version_added: 2.0.0
    author: The userquota.core maintainers (@userquota)
    description:
      - Lists the guests and backups of the accounts that are due. Once confirmed, it deletes them and offboards the accounts.
    options:
      pve_purge_policies:
        description: The names of the policies whose accounts may be purged.
        type: list
        elements: str
        required: true
      pve_purge_after_days:
        description: The days for which an account must have been locked.
        type: int
        default: 30
      pve_purge_confirm:
        description: Whether to delete. Otherwise the role only lists.
        type: bool
        default: false
      pve_purge_backup_storage:
        description: Delete a guest only once its backup to this storage has succeeded. That backup stays.
        type: raw
      pve_purge_connection:
        description:
          - An administrator's options for M(userquota.core.pve_purge), such as C(api_host) and C(audit_log).
          - Those that are left out come from C(module_defaults) or the environment.
        type: dict
        default: {}
