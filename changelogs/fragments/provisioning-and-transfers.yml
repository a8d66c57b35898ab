---
minor_changes:
  - >-
    ``pve_user_quota`` and the role ``pve_quotas`` provision and offboard projects. A person's grants are the union over all
    published accounts.
  - >-
    A policy changes only the records and budgets of its own ``name``, unless ``take_over`` is set. ``formerly`` renames an
    account, ``max_removals`` bounds a run, and removing an admin gives a warning.
  - >-
    Offboarding selects by tier or policy name, and with ``disable_users`` disables the user entries that provisioning
    created. New entries get the comment ``Created by userquota``.
  - >-
    The playbook ``userquota.core.transfer``, with the role and the module ``pve_transfer``, moves guests into an account's
    pool if they fit its quota. ``quota_admit`` has the operation ``transfer``.
  - The role ``UQ-VMUser`` has ``VM.GuestAgent.Audit`` on Proxmox VE 9, and ``upload-storages`` lets a user upload ISO images.
bugfixes:
  - Two provisioning runs that overlap no longer lose a group's budget.
  - A provisioning run that is stopped by a signal logs every change that it began.
  - >-
    In a realm that ignores case, an id that differs from an existing user's only in case no longer stops provisioning. The
    audit reports such twins in any realm.
  - Admins and groups that exceed Proxmox's limit on a request are refused before the first write.
  - >-
    Someone who inherits ``PVEAuditor`` gets their grants, and someone who can already use a bridge or a storage gets no
    warning.
