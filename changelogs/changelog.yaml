---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: Per-user quotas for Proxmox VE and rootless Podman, with provisioning,
        admission, a ZFS backstop and reports.
    fragments:
      - first.yml
    modules:
      - description: Set how far a workspace host or a Proxmox node may be overbooked
        name: cows_host_settings
        namespace: ''
      - description: Set users' quotas on a workspace host
        name: cows_user_quota
        namespace: ''
      - description: Make a least\-privilege Proxmox VE account and token for pipelines
        name: pve_pipeline_account
        namespace: ''
      - description: Propose a quota policy for a Proxmox VE cluster that is already
          in use
        name: pve_policy_proposal_info
        namespace: ''
      - description: Give Proxmox VE users their pools, grants and quota records
        name: pve_user_quota
        namespace: ''
      - description: Run a task, or hold room for one, only if it fits the user's
          quota
        name: quota_admit
        namespace: ''
      - description: Show each user's limits and usage, and find what went round admission
        name: quota_info
        namespace: ''
      - description: Give each user a ZFS dataset with a hard quota
        name: zfs_user_dataset
        namespace: ''
    objects:
      role:
        - description: Set the settings and the users' quotas of a rootless Podman
            host
          name: cows_quotas
          namespace: null
        - description: Make a least\-privilege Proxmox VE account and token for pipelines
          name: pve_pipeline_account
          namespace: null
        - description: Provision a quota policy on a Proxmox VE cluster
          name: pve_quotas
          namespace: null
        - description: Report usage against quotas, and audit the findings
          name: quota_report
          namespace: null
    plugins:
      filter:
        - description: Findings as one line each
          name: finding_lines
          namespace: null
        - description: Check a quota policy and work out each user's record
          name: resolve_policy
          namespace: null
        - description: Write a quota policy as a quotas.yaml for the ProxmoxUserQuota
            proxy
          name: to_proxy_policy
          namespace: null
        - description: Usage against limits as CSV
          name: usage_csv
          namespace: null
        - description: Usage against limits as Prometheus metrics
          name: usage_metrics
          namespace: null
        - description: Usage against limits as one HTML page
          name: usage_page
          namespace: null
        - description: Usage against limits as an aligned table
          name: usage_table
          namespace: null
    release_date: '2026-12-25'
