---
minor_changes:
  - >-
    Reports, and so the scheduled audit, append a sample of usage to the file that ``quota_report_history`` names. The
    playbook ``userquota.core.statement`` sums them over a period, as core-, GiB- and device-hours for each account and
    policy, and says how much of the period they cover.
