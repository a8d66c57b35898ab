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
        type: str
      quota_report_outputs:
        description: What to print and write.
        type: list
        elements: str
        choices: [table, page, csv, metrics]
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
