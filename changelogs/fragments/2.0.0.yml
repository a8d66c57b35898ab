---
release_summary: >-
  Courses with staff who can help, a gateway that admits a whole class at once, and leases, notices and a purge that get
  room back. This release also closes several ways past a limit and several leaks, so upgrade soon. Update all gateways
  and pipelines together: ``docs/upgrading.md`` has the steps in order.

major_changes:
  - >-
    Courses - ``separate-accounts`` gives a student an account for each policy, and ``budget`` limits all of a policy's
    accounts together. ``managers`` and ``manager-groups`` name its staff, who have the page ``/userquota/staff`` and give
    boosts within ``manager-boosts``. The playbook ``hand_out`` clones a template for each account.
  - >-
    Leases - ``lease`` limits how long a guest runs, and users renew it on their page. The playbook ``reclaim`` warns and
    then shuts down, does the work of ``expire``, and sends notices by mail. ``schedule_reclaim`` runs it every 10 minutes.
  - >-
    Purge - the playbook ``purge`` deletes the guests and backups of accounts that have been locked for 30 days, after a last
    backup if you ask for one. It only lists them until it is confirmed.
  - >-
    Gateway - calls that arrive together are admitted in one batch, and a start that no limit concerns takes no hold. A priced
    write gets its verdict within 20 s. Past what it can serve, the gateway refuses at once and says when to try again.

breaking_changes:
  - >-
    Pool comments are written in format 3, at which earlier releases stop with an error. All that they stored is still read.
    Run the playbooks ``pipeline_account`` and ``gateway`` again, since their tokens need more privileges. Update all
    pipelines at the same time, and then provision each policy again.
  - >-
    Policy - an entry under ``users`` merges over that user's row of a roster, or their Proxmox group's record, where it used
    to replace it. Provision with ``--check --diff`` first. To keep a key as it was, set it in the entry, or take the user off
    the roster.
  - >-
    Policy - a mapping's name under ``pci`` grants its use, so self-service users can attach the device themselves. Their
    limit binds only through the gateway. Use ``access: gated`` to leave that to pipelines.
  - >-
    Accounting - a snapshot's saved RAM counts as disk, and so does a snapshot on a storage with
    ``snapshot-as-volume-chain``. An account that this puts over quota keeps everything, and cannot grow on that storage.
    ``provision`` with ``--check`` names them. Raise their ``disk-gib``, or have them delete snapshots.
  - >-
    Accounting - the guests that start at boot must fit the limits under ``running``, in the new scope ``onboot``. An account
    that has more cannot add to them. ``provision`` with ``--check`` names it. Raise the limit, or turn ``onboot`` off.
  - >-
    Admission - deleting a guest is refused if that would leave volumes which count for nobody. Tick "Destroy unreferenced
    disks", or send ``destroy-unreferenced-disks=1``. Before a gated task, remove the volumes that the message names.
  - >-
    Admission - only a VM's unused disk pays for a new one in the same update. Where there is no room for both, delete the
    old disk in one update and add the new one in the next.
  - >-
    Admission - only admins can make a privileged container, also on Proxmox VE 8. Remove a false ``unprivileged`` from gated
    tasks and requests, or have an admin make that container.
  - >-
    Admission - on a node in maintenance, an account whose ``backups`` are limited can back up only to a shared storage. Name
    a shared ``storage``, or back up before the maintenance begins.
  - >-
    quota_admit - a release keeps a hold whose node cannot be reached, as that node may only be cut off and still at work. To
    free the room of a node that is switched off, give the release ``outcome: node_off``.
  - >-
    Gateway - a write that is denied or cannot be priced gets 400 in place of 403. One that got 408, 429, 502 or 503 gets 500,
    since go-proxmox took those for success. Change scripts that test the status or the message to read ``verdict`` in the
    body, which is ``denied``, ``refused`` or ``error``. The audit log and pipelines keep their messages.
  - >-
    Gateway - a new guest with no ``pool`` lands in the account of the guest that is cloned or restored, or else in the only
    account whose ``templates`` has its source, before the caller's own. Name your own pool to keep paying yourself.
  - >-
    Gateway - a non-admin can grant rights only to their own tokens, since a role on a guest outlived a membership. To share
    guests, make a project. List people who manage others' permissions under ``admins``.
  - >-
    Gateway - a non-admin's upload to a shared storage is refused if its name is taken, as it replaced anyone's file. Give
    ``private-media-gib`` to those who upload one name again and again.
  - >-
    Gateway - it needs Jinja and prometheus-client, which its role installs. Without the role, first install
    ``python3-jinja2`` and ``python3-prometheus-client``.
  - >-
    Reports - the states ``full``, ``expired`` and ``locked`` used to show as ``near`` or ``ok``. Have a script that reads
    ``state`` in a CSV file look for them too.

security_fixes:
  - >-
    The backups of a deleted guest passed to whoever got its VMID next, and stopped counting. That VMID now stays its
    account's until the last backup is gone. Users restore and remove those backups on their page.
  - >-
    Gateway - reading a pool needs ``Pool.Audit`` on it. Anyone who could log in saw every account's limits, members and
    guests. A preview of pruning, which named everyone's backups, needs the rights that pruning does.
  - >-
    Gateway - one user could fill ``user.cfg``, and so stop every priced write. A user may now have 32 tokens, with comments
    of 256 bytes, and 256 permissions for them. What exists already stays.
  - >-
    Provisioning - removing a member from a project revokes every role that they and their tokens have on its guests, and
    warns about those of other non-members.
  - >-
    Pricing - no credit is given for a volume that Proxmox may keep, as after a forced delete or a restore over a guest. An
    update of a VM is charged for the worst state in which it can stop halfway. A volume counts as a cloud-init drive only if
    Proxmox takes it for one.
  - >-
    Pricing - these led past a limit, and are refused: a drive that names its volume twice or by a file's path, a ``size=``
    below the real size, a migration that leaves an unreferenced volume behind, and a volume on a storage that lacks its
    guest's content type.

minor_changes:
  - >-
    The playbook ``statement`` sums what each account and policy used over a period, from the samples that reports append to
    ``quota_report_history``.
  - The playbook ``uninstall`` removes the gateways, timers, records, roles and accounts. People keep their guests and privileges.
  - Policy - ``snapshots`` limits the number of snapshots, and ``running`` takes ``pci``.
  - Policy - ``backup-storages`` lets self-service users back up, and ``migrate`` lets them migrate.
  - Policy - ``private-media-gib`` gives an account a storage of its own for uploads, beneath ``private-media``.
  - Policy - an entry of ``allowed-bridges`` can pin VLAN tags, as ``vmbr0/20`` or ``vmbr1/100-109``.
  - Policy - ``contact`` says whom users should ask, and a roster's ``email-column`` gives an address to a user who has none.
  - Policy - a group's ``members`` may name projects.
  - Policy - during ``grace-days``, guests can be started and backed up within the limits.
  - >-
    Provisioning - ``--check`` names every account and group that is over quota, changed or not. A run warns about an entry
    with no limits, ``backups`` with nowhere to go, a new boost that has ended, and a template outside the pinned VLANs.
  - >-
    Provisioning - keys that ten or more accounts have in common are stored once, so that far more accounts fit ``user.cfg``.
    Each admin gets a pool ``uq/by-<person>`` for the boosts that they give. Each pool comment starts with a sentence for people.
  - Admission - a start is denied while another running VM has its PCI device.
  - >-
    Admission - node capacity and groups' budgets take far fewer requests. Toward capacity a VM counts with its ``vcpus``,
    and a pending change counts once it is applied, so the gateway denies a reboot whose change does not fit.
  - quota_admit - ``request`` has the operation ``snapshot``, and an admission reads usage once instead of twice.
  - quota_info - it returns ``expired``, and ``given_by`` and ``id`` for a boost that a manager or an admin gave.
  - >-
    Gateway - a refusal is worded for the user, with the most that fits and one step to take. Locked and gated users are told
    why they lack a privilege. While Proxmox is down, a browser gets a page that reloads itself.
  - >-
    Gateway - the user's page shows every limit that binds, as ``tighter_limits`` in its API, and what happens when a boost or
    the account ends. Its button warns of a full or expiring account, and works while a dialog is open.
  - >-
    Gateway - ``/cluster/nextid`` offers no VMID that a create would refuse, and gives callers who ask together different
    ones. So its answer is no longer the lowest free VMID. A user whose only account is a project needs no ``pool``.
  - Gateway - a create may have ``tags``, and adding a guest to the pool that it is in succeeds.
  - Gateway - a stopped guest needs no room in its node's capacity until it is started.
  - Gateway - the audit log has the events ``upload``, ``download``, ``dropped``, ``boost`` and ``lease``, and the role rotates it.
  - >-
    Gateway - failed logins are logged with the client's address, and the manual has a fail2ban filter for them. Put the
    gateways under ``ignoreip`` in Proxmox's own jail, which would ban them.
  - pve_pipeline_account role - ``pve_pipeline_account_read_backups`` makes an account that a gateway can use.
  - >-
    Reports - recent denials include refusals and errors, name the guest, and can come from several logs
    (``quota_report_audit_logs``). The page's tiles filter it, routine findings are folded away, and a selection has totals.
  - Audit - the finding ``node_nearly_full`` is new, and one role with the same fault on many pools is one finding.
  - >-
    The example ``teaching-lab`` is two courses with staff, and ends with ``purge``. If you copied its ``teardown.yml``, mind
    that it also deletes the VM of a student with an extension.

bugfixes:
  - >-
    Admission - what could not be read on a node that was cut off or offline counted as nothing. Its tasks now keep their
    holds, and the backups on its own storages are unknown, unless it is in planned maintenance.
  - Admission - it stays within the limits when its requests reach different nodes, as after a fail-over or behind a balancer.
  - >-
    Admission and reports fail with the cause when the node that answers has no quorum. The gateway moves to a node that has,
    or fails its health check.
  - Admission - two requests on one guest take turns also where a limit concerns only their joint result.
  - >-
    Admission - it accepts an image with a name such as ``ci-vm-1.iso``, ``import-from=nas:0/cloud.qcow2``,
    ``cdrom=none,media=cdrom``, and a clone with ``target=localhost``.
  - Pricing - a moved EFI disk or TPM state costs at least the size that Proxmox gives it.
  - >-
    Damage to any part of a record, or a comment that was replaced, is reported as ``damaged_record``, and provisioning repairs
    it. Before, a quota, its ``grace-days``, the admins or the budgets could just vanish.
  - pve_expiry - it waits for creates, clones, restores and starts that are under way, whose guests used to keep running.
  - Gateway - a write whose client has hung up is not sent on, and a ``PUT`` is never sent twice on aiohttp 3.10.
  - Gateway - deleting a guest is refused while another guest uses one of its disks, which then counted for nobody.
  - Gateway - a volume for a VMID that has no guest is refused, unless the caller has ``Datastore.Allocate`` and so can remove it.
  - Gateway - an upload that the caller has no right to make gets 403 before its body is read, and no longer 502.
  - Gateway - with a full audit log it fails its health check, and still starts and serves reads and stops.
  - Gateway - a bulk call that one of several accounts denies is logged once, and with no hold.
  - Gateway - the user's page advises the least destructive step first, and none that frees no room. It rounds room down.
  - Audit - a grant that a record calls for, such as ``UQ-Upload``, is no longer an error.
  - Reports - an observed request is no longer said to have gone ahead, which only Proxmox decides.
  - Policy - a no-break space in a ``reason`` or a name counts as a space, and other unseen characters are named.
