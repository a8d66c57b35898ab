---
requires_ansible: ">=2.16.0"
action_groups:
  proxmox:
    - cows_host_settings
    - pve_expiry
    - pve_hand_out
    - pve_maintenance
    - pve_pipeline_account
    - pve_policy_proposal_info
    - pve_purge
    - pve_reclaim
    - pve_transfer
    - pve_uninstall
    - pve_user_quota
    - quota_admit
    - quota_info
