minor_changes:
  - >-
    policy - ``backup-storages`` names where a self-service user may back up. Provisioning warns about a record that allows
    ``backups`` and grants no storage for them.
  - "policy - ``migrate: true`` lets self-service users migrate their guests, as Terraform does after a clone."
  - >-
    pve_user_quota - a mapping's name under ``pci`` now grants its use, so the next run lets those self-service users attach
    the device themselves. Their limit binds only through the gateway. Use ``access: gated`` to leave that to pipelines.
bugfixes:
  - quota_info - the audit no longer reports a grant that a record calls for, such as ``UQ-Upload``, as an error.
  - quota_info - one role with the same fault on many pools is one finding, ``about`` that role.
