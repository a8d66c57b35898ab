minor_changes:
  - pve_pipeline_account role - ``pve_pipeline_account_read_backups`` makes an account that a gateway can use.
