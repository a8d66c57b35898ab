---
argument_specs:
  main:
    short_description: Make a least-privilege Proxmox VE account and token for pipelines
    version_added: 1.0.0
    author: The userquota.core maintainers (@userquota)
    description:
      - The token can run the whole gate, and cannot change a record.
      - Its secret goes to a file on the controller and to the fact C(pve_pipeline_account_token_secret), and is never printed.
    options:
      pve_pipeline_account_user:
        description: The account, such as V(ci@pve).
        type: str
        required: true
      pve_pipeline_account_token_name:
        description: The name of its token.
        type: str
        default: pipeline
      pve_pipeline_account_secret_file:
        description:
          - The file that gets the secret, with mode 0600. By default C(~/.config/userquota/<user>.<token name>.secret).
          - A relative path starts from the folder that Ansible was started in.
        type: path
      pve_pipeline_account_manage_guests:
        description: Whether the account may create and change guests in pools. With V(false) it can only check and hold.
        type: bool
        default: true
      pve_pipeline_account_read_backups:
        description: Whether an account that does not manage guests can still price a restore and count backups, as a gateway must.
        type: bool
        default: false
        version_added: 2.0.0
      pve_pipeline_account_regenerate:
        description: Replace the token. The old secret stops working at once.
        type: bool
        default: false
      pve_pipeline_account_connection:
        description:
          - An administrator's connection options for M(userquota.core.pve_pipeline_account), such as C(api_host).
          - Those that are left out come from C(module_defaults) or the environment.
        type: dict
        default: {}
