---
pve_pipeline_account_token_name: pipeline
pve_pipeline_account_secret_file: "~/.config/userquota/{{ pve_pipeline_account_user }}.{{ pve_pipeline_account_token_name }}.secret"
pve_pipeline_account_manage_guests: true
pve_pipeline_account_read_backups: false
pve_pipeline_account_regenerate: false
pve_pipeline_account_connection: {}
