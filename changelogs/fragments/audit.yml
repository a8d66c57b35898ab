---
minor_changes:
  - quota_info - returns ``projects`` and ``denials``, and each account's tier, policy, expiry and boosts. It takes
    ``projects``, ``tiers``, ``policies``, ``accepted`` and ``audit_log``.
  - quota_info - one cause that several accounts share is one finding, with ``user`` null and the accounts in
    ``accounts``. A finding has ``about``, which tells it from others with its code.
  - quota_info - the new findings ``orphan_backup``, ``shadowed_acl``, ``missing_bridge``, ``expires_soon`` and
    ``boost_ending``. ``orphan_volume`` covers disks that a migration left behind, and ``pool_without_record`` pools of
    any name. An audit that passed before may now fail on one of these.
  - quota_report - accepts findings (``quota_report_accepted``), reports on selected accounts, shows recent denials,
    and writes its files in one task, through the new module ``write_report``.
  - quota_audit_timer - a new role, with the playbook ``schedule_audit``, runs the audit from a systemd timer and is
    silent until a finding is new or has cleared.
  - Prometheus alert rules and a Grafana dashboard are in ``examples/monitoring``.
  - pve_policy_proposal_info - proposes shared and second pools as projects, and ``transfers`` for guests in no pool.
    It notes disabled users, and the ACLs that the audit would report.
bugfixes:
  - quota_report - a node whose capacity check is off is never ``OVER``, and a group shows the columns that it limits.
  - quota_info - a template's grant that went with the template is no longer blamed on a realm sync, and advice that
    removes a whole group's access says so.
  - pve_policy_proposal_info - the default spare room no longer leaves accounts ``near`` their limit, and a user who
    has a pool through a group no longer ends in ``missing_acl``.
