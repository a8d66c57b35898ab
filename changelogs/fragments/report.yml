---
minor_changes:
  - >-
    Reports have the new states ``full``, ``expired`` and ``locked``, which used to show as ``near`` or ``ok``. A script
    that looks for ``near`` in a CSV file should look for ``full`` too. ``quota_info`` returns ``expired``.
  - >-
    Recent denials include what was refused or ended in an error, name the guest, and can come from several logs
    (``quota_report_audit_logs``, or ``audit_logs`` of ``quota_info``).
  - The report's tiles filter the page, routine findings are folded away, and a selection has totals.
  - The new finding ``node_nearly_full`` is a warning where admission checks the node's capacity.
  - Provisioning warns about a new boost that has already ended.
bugfixes:
  - A no-break space in a boost's ``reason`` or another name counts as a space, and other unseen characters are named.
  - The report no longer says that an observed request went ahead, which only Proxmox decides.
