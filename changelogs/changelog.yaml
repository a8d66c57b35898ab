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
  1.1.0:
    changes:
      bugfixes:
        - A NIC without ``rate`` is charged a ``net-rate`` that only a group or a
          node has.
        - A backup storage that is down leaves only the number of backups unknown.
        - A container's new volume is priced rounded down to MiB, as Proxmox makes
          it. One under 1 MiB has no bound and is denied, as is a NIC's rate under
          one byte a second.
        - A policy with far too many grants for ``user.cfg`` is refused in seconds.
        - A provisioning run that is stopped by a signal logs every change that it
          began.
        - A request with ``smp`` and ``cores`` is priced at ``smp`` cores. The default
          CPU model follows ``kvm`` and the architecture.
        - A rollback and a clone from a snapshot are charged the size that the snapshot
          brings back. Deleting an unused volume that a snapshot keeps is no credit.
        - A running container's pending volume counts before it is made, and a resize
          of that slot is priced on the mounted volume.
        - Admins and groups that exceed Proxmox's limit on a request are refused before
          the first write.
        - In a realm that ignores case, an id that differs from an existing user's
          only in case no longer stops provisioning. The audit reports such twins
          in any realm.
        - Migrating a replicated guest needs no room on a private storage for what
          its replica has.
        - No admission fails because another user's VM is being destroyed.
        - On a file storage an admission lists only the account's own images, and
          a report works with thousands.
        - Proxmox's errors are recognised behind a reverse proxy that replaces the
          reason phrase.
        - Someone who inherits ``PVEAuditor`` gets their grants, and someone who can
          already use a bridge or a storage gets no warning.
        - The start or migration of an HA guest counts until HA has acted.
        - Two provisioning runs that overlap no longer lose a group's budget.
        - audit_log - on a full disk a task fails before it acts, or takes back its
          hold, and never leaves half a line.
        - cows_quotas - a mistake in a user's record fails the role before the host's
          settings are written.
        - pve_policy_proposal_info - the default spare room no longer leaves accounts
          ``near`` their limit, and a user who has a pool through a group no longer
          ends in ``missing_acl``.
        - qcow2 images on LVM count at the size that their guest sees, and the fleecing
          images of a backup are not counted.
        - quota_admit - ``module_defaults`` for a gated module, or for ``group/community.proxmox.proxmox``,
          apply and are priced. They were ignored.
        - quota_admit - a gated backup can use ``fleecing``, and an empty ``clone``
          or ``archive`` means none.
        - quota_admit - a gated clone whose ``newid`` exists returns that VMID, not
          the template's.
        - quota_admit - a gated module's failure no longer keeps the hold merely because
          its text has the word ``timeout``.
        - quota_admit - a gated task's ``key=value`` arguments are split before they
          are templated, so a variable can hold spaces, a dictionary or ``omit``.
        - quota_admit - a guest's name in a gated task means the guest in the user's
          own pool. Another user's guest of that name no longer causes a refusal,
          and a re-run finds a guest whose name Proxmox does not list yet.
        - quota_admit - a hold is granted on a cluster where reading usage takes up
          to five minutes.
        - quota_admit - an admission deletes at most eight dead holds.
        - quota_admit - an existing guest outside ``allowed-nodes`` can be started.
        - quota_admit - an expired hold on an offline node gives an error that names
          the node, not a denial, and can be released.
        - quota_admit - clearer messages for a missing VMID, a device that is granted
          on another node, a linked clone, a group budget that cannot be read, and
          a new disk's size with a unit.
        - quota_admit - the admission and the gated module use the same credential
          when both a password and a token are set.
        - quota_admit - two requests on one guest that cost more together than apart,
          such as ``cores`` and ``sockets``, take turns.
        - quota_info - a template's grant that went with the template is no longer
          blamed on a realm sync, and advice that removes a whole group's access says
          so.
        - quota_report - a node whose capacity check is off is never ``OVER``, and
          a group shows the columns that it limits.
        - zfs_user_dataset - a ``zfs`` call that hangs, as on a suspended pool, fails
          the task after ``timeout``.
      major_changes:
        - The gateway, an optional reverse proxy in front of Proxmox's port 8006,
          makes limits bind in the web interface, Terraform, Packer and every other
          client. Its ``observe`` mode only logs what it would refuse. See ``docs/gateway.md``.
      minor_changes:
        - A policy changes only the records and budgets of its own ``name``, unless
          ``take_over`` is set. ``formerly`` renames an account, ``max_removals``
          bounds a run, and removing an admin gives a warning.
        - A policy takes ``projects``, which own guests, and ``member-groups`` on
          projects and on shared budgets.
        - A policy takes ``rosters``, which are CSV files as a spreadsheet saves them.
          Ids that differ only in case get a warning.
        - A record takes ``boosts``, which add to its totals between two dates and
          end with no provisioning run.
        - An import from an OVA or an ESXi host is priced from its metadata.
        - Offboarding selects by tier or policy name, and with ``disable_users`` disables
          the user entries that provisioning created. New entries get the comment
          ``Created by userquota``.
        - Prometheus alert rules and a Grafana dashboard are in ``examples/monitoring``.
        - Sizes take binary units, as in ``32G`` or ``1.5 TB``, in policies, ``resources``,
          workspace quotas and host settings.
        - The example ``teaching-lab`` covers a whole term, and ``gpu-group`` uses
          a project.
        - The gateway shows each user their limits, their guests and what would free
          room at ``/userquota/``, and as JSON at ``/userquota/api/me``. A button
          in Proxmox's interface opens that page.
        - The playbook ``userquota.core.expire`` shuts down the guests of accounts
          that are past ``expires`` plus ``grace-days``, and leaves them the right
          to look.
        - The playbook ``userquota.core.maintenance``, with the role and the module
          ``pve_maintenance``, closes a node to admissions and publishes the footprints
          of its guests, so that their accounts can go on while the node is offline.
        - The playbook ``userquota.core.transfer``, with the role and the module ``pve_transfer``,
          moves guests into an account's pool if they fit its quota. ``quota_admit``
          has the operation ``transfer``.
        - The role ``UQ-VMUser`` has ``VM.GuestAgent.Audit`` on Proxmox VE 9, and
          ``upload-storages`` lets a user upload ISO images.
        - '``make test-live`` runs an acceptance suite against your own Proxmox VE
          cluster, on the node, storage and VMIDs that you name, and removes what
          it made. It covers the gateway too.'
        - '``pve_user_quota`` and the role ``pve_quotas`` provision and offboard projects.
          A person''s grants are the union over all published accounts.'
        - cows_user_quota - warns that a limit of 0 means unlimited.
        - pve_gateway - a new role, with the playbook ``gateway``, installs the gateway
          as an unprivileged systemd service, upgrades it without dropping a request,
          removes it, and on request closes port 8006 to all but a list of addresses.
        - pve_pipeline_account - ``read_backups`` lets an account price restores without
          the right to change guests.
        - pve_policy_proposal_info - proposes shared and second pools as projects,
          and ``transfers`` for guests in no pool. It notes disabled users, and the
          ACLs that the audit would report.
        - 'pve_quotas - ``private-storage.type: ceph`` gives each account an RBD pool
          with a hard quota, through the new module ``ceph_user_pool``. The audit
          has the new findings ``hard_cap_near`` and ``hard_cap_full`` for such pools.'
        - quota_admit - ``project`` names a project that pays, in place of ``user``
          or beside it.
        - quota_admit - ``requests`` admits a list of requests under one hold. It
          fits whole or is denied whole, and returns ``vmids``.
        - quota_admit - ``tasks`` runs a list of gated tasks under one hold, and returns
          ``results``. The list fits whole or nothing runs.
        - quota_admit - a gated clone with no ``newid`` warns when the pool has a
          guest of that name.
        - quota_admit - a gated module can be named in any way that Ansible resolves,
          such as ``proxmox_kvm`` or ``community.general.proxmox_kvm``, and can have
          ``name`` and ``args`` beside it.
        - quota_admit - a gated task can be ``async``, and releases its hold even
          with ``poll=0``.
        - quota_admit - any key of a gated module's dictionaries is priced as Proxmox
          will get it, such as ``scsi0`` under ``virtio``. ``state=hibernated`` is
          priced, and ``args`` that cannot change a VM's size are accepted.
        - quota_admit - returns ``digests``, of the guests' configs as they were priced.
        - quota_admit - the guests of an offboarded user can be stopped and deleted
          through the gate.
        - quota_audit_timer - a new role, with the playbook ``schedule_audit``, runs
          the audit from a systemd timer and is silent until a finding is new or has
          cleared.
        - quota_info - one cause that several accounts share is one finding, with
          ``user`` null and the accounts in ``accounts``. A finding has ``about``,
          which tells it from others with its code.
        - quota_info - returns ``projects`` and ``denials``, and each account's tier,
          policy, expiry and boosts. It takes ``projects``, ``tiers``, ``policies``,
          ``accepted`` and ``audit_log``.
        - quota_info - the new findings ``orphan_backup``, ``shadowed_acl``, ``missing_bridge``,
          ``expires_soon`` and ``boost_ending``. ``orphan_volume`` covers disks that
          a migration left behind, and ``pool_without_record`` pools of any name.
          An audit that passed before may now fail on one of these.
        - quota_report - accepts findings (``quota_report_accepted``), reports on
          selected accounts, shows recent denials, and writes its files in one task,
          through the new module ``write_report``.
        - zfs_user_dataset - takes projects and sizes with a unit, and has the options
          ``formerly``, ``keep_used`` and ``timeout``.
      release_summary: Limits now bind in the web interface and every API client,
        through a gateway. This release also has projects, rosters, boosts and expiry,
        lists of gated tasks, planned maintenance, a scheduled audit and a hard quota
        on Ceph.
      security_fixes:
        - A token that is pasted whole into ``api_token_id`` or ``api_user`` is refused,
          and its secret is not shown or logged. Nor are the passwords and the environment
          in a request's ``params``.
    fragments:
      - admission.yml
      - audit.yml
      - gated-tasks.yml
      - gateway.yml
      - hard-caps-and-audit-log.yml
      - live-tests.yml
      - policy.yml
      - pricing-and-maintenance.yml
      - provisioning-and-transfers.yml
    modules:
      - description: Give each user a Ceph pool for RBD with a hard quota
        name: ceph_user_pool
        namespace: ''
      - description: Stop the guests of expired Proxmox VE accounts, and leave only
          the right to look
        name: pve_expiry
        namespace: ''
      - description: Keep quotas working while a Proxmox VE node is down for planned
          work
        name: pve_maintenance
        namespace: ''
      - description: Move Proxmox VE guests into a user's or a project's pool, if
          they fit its quota
        name: pve_transfer
        namespace: ''
      - description: The background job of an async quota\_admit (internal)
        name: quota_admit_job
        namespace: ''
      - description: Write the page, CSV files and metrics of a quota report on the
          controller
        name: write_report
        namespace: ''
    objects:
      role:
        - description: Install the quota gateway in front of Proxmox VE as a systemd
            service
          name: pve_gateway
          namespace: null
        - description: Keep quotas working while a Proxmox VE node is down for planned
            work
          name: pve_maintenance
          namespace: null
        - description: Move Proxmox VE guests into a user's or a project's pool
          name: pve_transfer
          namespace: null
        - description: Run the audit from a systemd timer, and report only what has
            changed
          name: quota_audit_timer
          namespace: null
    plugins:
      filter:
        - description: The nftables commands that close port 8006 to all but some
            networks
          name: api_port_rules
          namespace: null
    release_date: '2026-12-29'
  2.0.0:
    changes:
      breaking_changes:
        - Accounting - a snapshot's saved RAM counts as disk, and so does a snapshot
          on a storage with ``snapshot-as-volume-chain``. An account that this puts
          over quota keeps everything, and cannot grow on that storage. ``provision``
          with ``--check`` names them. Raise their ``disk-gib``, or have them delete
          snapshots.
        - Accounting - the guests that start at boot must fit the limits under ``running``,
          in the new scope ``onboot``. An account that has more cannot add to them.
          ``provision`` with ``--check`` names it. Raise the limit, or turn ``onboot``
          off.
        - Admission - deleting a guest is refused if that would leave volumes which
          count for nobody. Tick "Destroy unreferenced disks", or send ``destroy-unreferenced-disks=1``.
          Before a gated task, remove the volumes that the message names.
        - Admission - on a node in maintenance, an account whose ``backups`` are limited
          can back up only to a shared storage. Name a shared ``storage``, or back
          up before the maintenance begins.
        - Admission - only a VM's unused disk pays for a new one in the same update.
          Where there is no room for both, delete the old disk in one update and add
          the new one in the next.
        - Admission - only admins can make a privileged container, also on Proxmox
          VE 8. Remove a false ``unprivileged`` from gated tasks and requests, or
          have an admin make that container.
        - Gateway - a new guest with no ``pool`` lands in the account of the guest
          that is cloned or restored, or else in the only account whose ``templates``
          has its source, before the caller's own. Name your own pool to keep paying
          yourself.
        - Gateway - a non-admin can grant rights only to their own tokens, since a
          role on a guest outlived a membership. To share guests, make a project.
          List people who manage others' permissions under ``admins``.
        - Gateway - a non-admin's upload to a shared storage is refused if its name
          is taken, as it replaced anyone's file. Give ``private-media-gib`` to those
          who upload one name again and again.
        - Gateway - a write that is denied or cannot be priced gets 400 in place of
          403. One that got 408, 429, 502 or 503 gets 500, since go-proxmox took those
          for success. Change scripts that test the status or the message to read
          ``verdict`` in the body, which is ``denied``, ``refused`` or ``error``.
          The audit log and pipelines keep their messages.
        - Gateway - it needs Jinja and prometheus-client, which its role installs.
          Without the role, first install ``python3-jinja2`` and ``python3-prometheus-client``.
        - 'Policy - a mapping''s name under ``pci`` grants its use, so self-service
          users can attach the device themselves. Their limit binds only through the
          gateway. Use ``access: gated`` to leave that to pipelines.'
        - Policy - an entry under ``users`` merges over that user's row of a roster,
          or their Proxmox group's record, where it used to replace it. Provision
          with ``--check --diff`` first. To keep a key as it was, set it in the entry,
          or take the user off the roster.
        - Pool comments are written in format 3, at which earlier releases stop with
          an error. All that they stored is still read. Run the playbooks ``pipeline_account``
          and ``gateway`` again, since their tokens need more privileges. Update all
          pipelines at the same time, and then provision each policy again.
        - Reports - the states ``full``, ``expired`` and ``locked`` used to show as
          ``near`` or ``ok``. Have a script that reads ``state`` in a CSV file look
          for them too.
        - 'quota_admit - a release keeps a hold whose node cannot be reached, as that
          node may only be cut off and still at work. To free the room of a node that
          is switched off, give the release ``outcome: node_off``.'
      bugfixes:
        - Admission - it accepts an image with a name such as ``ci-vm-1.iso``, ``import-from=nas:0/cloud.qcow2``,
          ``cdrom=none,media=cdrom``, and a clone with ``target=localhost``.
        - Admission - it stays within the limits when its requests reach different
          nodes, as after a fail-over or behind a balancer.
        - Admission - two requests on one guest take turns also where a limit concerns
          only their joint result.
        - Admission - what could not be read on a node that was cut off or offline
          counted as nothing. Its tasks now keep their holds, and the backups on its
          own storages are unknown, unless it is in planned maintenance.
        - Admission and reports fail with the cause when the node that answers has
          no quorum. The gateway moves to a node that has, or fails its health check.
        - Audit - a grant that a record calls for, such as ``UQ-Upload``, is no longer
          an error.
        - Damage to any part of a record, or a comment that was replaced, is reported
          as ``damaged_record``, and provisioning repairs it. Before, a quota, its
          ``grace-days``, the admins or the budgets could just vanish.
        - Gateway - a bulk call that one of several accounts denies is logged once,
          and with no hold.
        - Gateway - a volume for a VMID that has no guest is refused, unless the caller
          has ``Datastore.Allocate`` and so can remove it.
        - Gateway - a write whose client has hung up is not sent on, and a ``PUT``
          is never sent twice on aiohttp 3.10.
        - Gateway - an upload that the caller has no right to make gets 403 before
          its body is read, and no longer 502.
        - Gateway - deleting a guest is refused while another guest uses one of its
          disks, which then counted for nobody.
        - Gateway - the user's page advises the least destructive step first, and
          none that frees no room. It rounds room down.
        - Gateway - with a full audit log it fails its health check, and still starts
          and serves reads and stops.
        - Policy - a no-break space in a ``reason`` or a name counts as a space, and
          other unseen characters are named.
        - Pricing - a moved EFI disk or TPM state costs at least the size that Proxmox
          gives it.
        - Reports - an observed request is no longer said to have gone ahead, which
          only Proxmox decides.
        - pve_expiry - it waits for creates, clones, restores and starts that are
          under way, whose guests used to keep running.
      major_changes:
        - Courses - ``separate-accounts`` gives a student an account for each policy,
          and ``budget`` limits all of a policy's accounts together. ``managers``
          and ``manager-groups`` name its staff, who have the page ``/userquota/staff``
          and give boosts within ``manager-boosts``. The playbook ``hand_out`` clones
          a template for each account.
        - Gateway - calls that arrive together are admitted in one batch, and a start
          that no limit concerns takes no hold. A priced write gets its verdict within
          20 s. Past what it can serve, the gateway refuses at once and says when
          to try again.
        - Leases - ``lease`` limits how long a guest runs, and users renew it on their
          page. The playbook ``reclaim`` warns and then shuts down, does the work
          of ``expire``, and sends notices by mail. ``schedule_reclaim`` runs it every
          10 minutes.
        - Purge - the playbook ``purge`` deletes the guests and backups of accounts
          that have been locked for 30 days, after a last backup if you ask for one.
          It only lists them until it is confirmed.
      minor_changes:
        - Admission - a start is denied while another running VM has its PCI device.
        - Admission - node capacity and groups' budgets take far fewer requests. Toward
          capacity a VM counts with its ``vcpus``, and a pending change counts once
          it is applied, so the gateway denies a reboot whose change does not fit.
        - Audit - the finding ``node_nearly_full`` is new, and one role with the same
          fault on many pools is one finding.
        - Gateway - ``/cluster/nextid`` offers no VMID that a create would refuse,
          and gives callers who ask together different ones. So its answer is no longer
          the lowest free VMID. A user whose only account is a project needs no ``pool``.
        - Gateway - a create may have ``tags``, and adding a guest to the pool that
          it is in succeeds.
        - Gateway - a refusal is worded for the user, with the most that fits and
          one step to take. Locked and gated users are told why they lack a privilege.
          While Proxmox is down, a browser gets a page that reloads itself.
        - Gateway - a stopped guest needs no room in its node's capacity until it
          is started.
        - Gateway - failed logins are logged with the client's address, and the manual
          has a fail2ban filter for them. Put the gateways under ``ignoreip`` in Proxmox's
          own jail, which would ban them.
        - Gateway - the audit log has the events ``upload``, ``download``, ``dropped``,
          ``boost`` and ``lease``, and the role rotates it.
        - Gateway - the user's page shows every limit that binds, as ``tighter_limits``
          in its API, and what happens when a boost or the account ends. Its button
          warns of a full or expiring account, and works while a dialog is open.
        - Policy - ``backup-storages`` lets self-service users back up, and ``migrate``
          lets them migrate.
        - Policy - ``contact`` says whom users should ask, and a roster's ``email-column``
          gives an address to a user who has none.
        - Policy - ``private-media-gib`` gives an account a storage of its own for
          uploads, beneath ``private-media``.
        - Policy - ``snapshots`` limits the number of snapshots, and ``running`` takes
          ``pci``.
        - Policy - a group's ``members`` may name projects.
        - Policy - an entry of ``allowed-bridges`` can pin VLAN tags, as ``vmbr0/20``
          or ``vmbr1/100-109``.
        - Policy - during ``grace-days``, guests can be started and backed up within
          the limits.
        - Provisioning - ``--check`` names every account and group that is over quota,
          changed or not. A run warns about an entry with no limits, ``backups`` with
          nowhere to go, a new boost that has ended, and a template outside the pinned
          VLANs.
        - Provisioning - keys that ten or more accounts have in common are stored
          once, so that far more accounts fit ``user.cfg``. Each admin gets a pool
          ``uq/by-<person>`` for the boosts that they give. Each pool comment starts
          with a sentence for people.
        - Reports - recent denials include refusals and errors, name the guest, and
          can come from several logs (``quota_report_audit_logs``). The page's tiles
          filter it, routine findings are folded away, and a selection has totals.
        - The example ``teaching-lab`` is two courses with staff, and ends with ``purge``.
          If you copied its ``teardown.yml``, mind that it also deletes the VM of
          a student with an extension.
        - The playbook ``statement`` sums what each account and policy used over a
          period, from the samples that reports append to ``quota_report_history``.
        - The playbook ``uninstall`` removes the gateways, timers, records, roles
          and accounts. People keep their guests and privileges.
        - pve_pipeline_account role - ``pve_pipeline_account_read_backups`` makes
          an account that a gateway can use.
        - quota_admit - ``request`` has the operation ``snapshot``, and an admission
          reads usage once instead of twice.
        - quota_info - it returns ``expired``, and ``given_by`` and ``id`` for a boost
          that a manager or an admin gave.
      release_summary: 'Courses with staff who can help, a gateway that admits a whole
        class at once, and leases, notices and a purge that get room back. This release
        also closes several ways past a limit and several leaks, so upgrade soon.
        Update all gateways and pipelines together: ``docs/upgrading.md`` has the
        steps in order.'
      security_fixes:
        - Gateway - one user could fill ``user.cfg``, and so stop every priced write.
          A user may now have 32 tokens, with comments of 256 bytes, and 256 permissions
          for them. What exists already stays.
        - Gateway - reading a pool needs ``Pool.Audit`` on it. Anyone who could log
          in saw every account's limits, members and guests. A preview of pruning,
          which named everyone's backups, needs the rights that pruning does.
        - Pricing - no credit is given for a volume that Proxmox may keep, as after
          a forced delete or a restore over a guest. An update of a VM is charged
          for the worst state in which it can stop halfway. A volume counts as a cloud-init
          drive only if Proxmox takes it for one.
        - 'Pricing - these led past a limit, and are refused: a drive that names its
          volume twice or by a file''s path, a ``size=`` below the real size, a migration
          that leaves an unreferenced volume behind, and a volume on a storage that
          lacks its guest''s content type.'
        - Provisioning - removing a member from a project revokes every role that
          they and their tokens have on its guests, and warns about those of other
          non-members.
        - The backups of a deleted guest passed to whoever got its VMID next, and
          stopped counting. That VMID now stays its account's until the last backup
          is gone. Users restore and remove those backups on their page.
    fragments:
      - 2.0.0.yml
    modules:
      - description: Give each account of a course one clone of a Proxmox VE template,
          within its quota
        name: pve_hand_out
        namespace: ''
      - description: Delete the guests and backups of Proxmox VE accounts that have
          long been locked
        name: pve_purge
        namespace: ''
      - description: End leases on Proxmox VE, lock expired accounts, and send their
          people notices
        name: pve_reclaim
        namespace: ''
      - description: Remove this collection's records, roles and accounts from a Proxmox
          VE cluster
        name: pve_uninstall
        namespace: ''
      - description: Sum what each account and policy used over a period, as a table
          and a CSV file
        name: write_statement
        namespace: ''
    objects:
      role:
        - description: Run a playbook of this collection from a systemd timer
          name: playbook_timer
          namespace: null
        - description: Give each account of a course one clone of a Proxmox VE template
          name: pve_hand_out
          namespace: null
        - description: Delete the guests and backups of Proxmox VE accounts that have
            long been locked
          name: pve_purge
          namespace: null
        - description: End leases on Proxmox VE, lock expired accounts, and send notices
          name: pve_reclaim
          namespace: null
        - description: Run the playbook reclaim from a systemd timer
          name: pve_reclaim_timer
          namespace: null
        - description: Remove this collection's records, roles and accounts from a
            Proxmox VE cluster
          name: pve_uninstall
          namespace: null
        - description: Sum what each account and policy used over a period
          name: quota_statement
          namespace: null
    plugins:
      filter:
        - description: Sum up what the nodes did about private datasets or Ceph pools
          name: hard_cap_results
          namespace: null
    release_date: '2027-01-02'
  2.1.0:
    changes:
      bugfixes:
        - A guest that Proxmox still lists on a node which has left the cluster no
          longer ends in a ``KeyError``. That stopped deletes of the account's other
          guests through the gateway, tasks that name a guest, restores, ``hand_out``
          and the audit of that account.
        - gateway - a stop waits until a new token or grant has been counted again,
          even if its client has hung up.
        - portal - an account that just fits its normal limit is no longer told that
          it will be over by 0 when its boost ends.
        - pve_expiry, pve_reclaim, pve_purge - a user whose name holds ``!`` is no
          longer taken for another user's API token. Expiry did not wait for a guest
          that such a user was creating, which then ran on, and a purge misjudged
          who may clone a template.
        - pve_expiry, pve_reclaim, pve_purge - an extension that was provisioned while
          the account was being locked or offboarded could be overwritten, or left
          without its grants. Such runs now take turns by the pool ``uq/lock``, and
          the guests of an account that is extended before the shutdowns begin go
          on.
        - quota_admit - a gated task no longer deletes a guest whose disk another
          of the account's guests uses, as the gateway never did. Detach the disk
          first, or delete that other guest earlier in the same list.
        - quota_admit - a gated task's ``onboot`` and ``vcpus``, and the ``tag`` and
          ``trunks`` of ``proxmox_nic``, are now judged. They were ignored, so a task
          could pass the ``running`` limits at boot, a node's capacity or a pin on
          VLANs, and a NIC on an allowed VLAN was denied as one without a tag.
        - quota_admit - a gated update of a VM that trades cores for sockets, and
          has a setting such as ``boot`` that can fail it halfway, is charged the
          worst mix of the two, as a ``request`` is.
        - uninstall - the marks on Ceph pools are removed on the first node that can,
          where only the first node was tried. A dataset that cannot be removed no
          longer leaves the others marked, and one that stays for its files or snapshots
          loses its mark too.
      minor_changes:
        - pve_user_quota - the option ``offboarding`` refuses a policy that names
          an account which a later task will remove.
        - zfs_user_dataset, ceph_user_pool - ``state=unmarked`` takes the collection's
          mark off, and keeps the quota and the data.
      release_summary: Fixes to gated tasks, expiry and uninstalling. No stored format
        changes.
    fragments:
      - 2.1.0.yml
      - admit.yml
      - life.yml
      - nodes.yml
      - policy.yml
    plugins:
      filter:
        - description: List what the nodes are to do about private datasets and Ceph
            pools
          name: hard_cap_calls
          namespace: null
    release_date: '2027-01-02'
