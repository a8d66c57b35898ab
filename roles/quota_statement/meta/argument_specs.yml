---
argument_specs:
  main:
    short_description: Sum what each account and policy used over a period
    description:
      - Reads the history that reports keep on the controller, prints a table, and writes a CSV file.
    author: The userquota.core maintainers (@userquota)
    version_added: 2.0.0
    options:
      quota_statement_history:
        description: The history's file. By default C(quota_report_history).
        type: str
      quota_statement_from:
        description: The first day (UTC), such as V(2027-01-01). By default the history's first.
        type: raw
        default: ""
      quota_statement_to:
        description: The last day, which is included. By default the history's last.
        type: raw
        default: ""
      quota_statement_dir:
        description: Where the CSV file goes. By default where the reports go.
        type: str
      quota_statement_mode:
        description: The mode of that file. By default that of the reports.
        type: raw
      quota_statement_rows:
        description: The most accounts in the table, or V(0) for all. The file always has all.
        type: int
        default: 50
