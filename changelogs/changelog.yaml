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
