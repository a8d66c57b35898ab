---
argument_specs:
  main:
    short_description: Report usage against quotas, and audit the findings
    description:
      - Reads a Proxmox cluster or a workspace host, and changes nothing there.
      - Prints a table, and writes a page, CSV files and Prometheus metrics on the controller.
      - The Proxmox connection comes from the C(PROXMOX_*) variables, or from C(module_defaults) for
        C(group/userquota.core.proxmox).
    author: The userquota.core maintainers (@userquota)
    version_added: 1.0.0
    options:
      quota_report_platform:
        description: What to read. By default V(podman) on a host of the group C(workspace_hosts), else V(proxmox).
        type: str
        choices: [proxmox, podman]
      quota_report_name:
        description:
          - Names the files, heads the page and is the metrics' label C(source).
          - By default V(proxmox), or the inventory name of a workspace host.
            With a selection of accounts it ends in V(-selection), so that the files of the whole report stay.
        type: str
      quota_report_users:
        description: Report on these users alone. One account by itself is shown in full. A selection writes no metrics.
        type: list
        elements: str
        default: []
        version_added: 1.1.0
      quota_report_projects:
        description: On Proxmox, report on these projects.
        type: list
        elements: str
        default: []
        version_added: 1.1.0
      quota_report_tiers:
        description: On Proxmox, report on the accounts of these tiers.
        type: list
        elements: str
        default: []
        version_added: 1.1.0
      quota_report_policies:
        description: On Proxmox, report on the accounts of these policies. With tiers, an account must match both.
        type: list
        elements: str
        default: []
        version_added: 1.1.0
      quota_report_outputs:
        description: What to print and write. V(accounts) is a CSV file with each account's tier, expiry and boosts.
        type: list
        elements: str
        choices: [table, page, csv, accounts, metrics]
        default: [table, page, csv, metrics]
      quota_report_rows:
        description: The most users in the table, or V(0) for all. The files always have all.
        type: int
        default: 50
      quota_report_dir:
        description: The directory for the files, on the controller. A relative path starts where Ansible was run.
        type: path
        default: ~/userquota-reports
      quota_report_mode:
        description: The mode of the page and the CSV files.
        type: raw
        default: "0600"
      quota_report_metrics_dir:
        description: The directory for the metrics, such as node_exporter's. By default O(quota_report_dir).
        type: path
      quota_report_metrics_mode:
        description: The mode of the metrics. By default V(0644) in a directory of their own, else O(quota_report_mode).
        type: raw
      quota_report_audit:
        description: Whether to list the findings at or above O(quota_report_severity), and fail if there is one.
        type: bool
        default: false
      quota_report_severity:
        description: The lowest severity that fails an audit.
        type: str
        choices: [error, warning, info]
        default: warning
      quota_report_accepted:
        description:
          - Findings that stay on the page and fail nothing, each with C(code) and any of C(user), C(project), C(about),
            C(reason) and C(until). See O(userquota.core.quota_info#module:accepted).
        type: list
        elements: dict
        default: []
        version_added: 1.1.0
      quota_report_changes_file:
        description: A file on the controller that gets a few lines whenever a finding is new or has cleared.
        type: str
        version_added: 1.1.0
      quota_report_history:
        description: An SQLite file on the controller that gets a sample of usage, for the playbook C(statement).
        type: str
        default: ""
        version_added: 2.0.0
      quota_report_history_gap:
        description: A sample counts until the next, if that comes within this many minutes.
        type: int
        default: 65
        version_added: 2.0.0
      quota_report_audit_log:
        description: An audit log on the play's host, whose latest denials are shown. By default E(USERQUOTA_AUDIT_LOG).
        type: str
        version_added: 1.1.0
      quota_report_audit_logs:
        description: More such logs. A name may have wildcards.
        type: list
        elements: str
        version_added: 2.0.0
      quota_report_policy_file:
        description:
          - On Proxmox, judge by this policy instead of the published records.
          - The file is read on the play's host. A relative path starts where Ansible was run.
        type: str
      quota_report_state_path:
        description: On a workspace host, the state file. By default C(cows_quotas_state_path), if that is set.
        type: str
      quota_report_podman_socket:
        description: On a workspace host, Podman's socket, if it is not where M(userquota.core.quota_info) looks.
        type: str
