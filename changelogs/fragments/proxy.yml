---
minor_changes:
  - gateway - logs each failed login with the client's address, and the manual has a fail2ban filter for that line. Put the gateways
    under ``ignoreip`` in Proxmox's own jail, which would ban them.
  - pve_gateway role - rotates the audit log, and keeps ``pve_gateway_logs_kept`` old ones.
  - gateway - words each refusal for the user, with the most that fits, one step to take, and the record's new key ``contact``.
    Locked and gated users are told why they lack a privilege. While Proxmox is down, a browser gets a page that reloads itself.
breaking_changes:
  - gateway - a write that is denied or cannot be priced gets 400 in place of 403. One that used to get 408, 429, 502 or 503 gets 500,
    since go-proxmox took those for success. Before upgrading, change scripts that test the status or the message to read ``verdict``
    in the body, which is ``denied``, ``refused`` or ``error``. The audit log and pipelines keep their messages.
  - gateway - needs prometheus-client. The role installs it. Without the role, install ``python3-prometheus-client`` before upgrading.
bugfixes:
  - Admission stays within the limits when its requests reach different nodes, as after a fail-over or behind a balancer.
  - Admission and reports fail and name the cause when the node that answers has no quorum. They used to take the others for offline.
  - gateway - moves to a node that has quorum, or fails its health check if there is none.
  - gateway - with a full audit log it fails its health check, and still starts and serves reads and stops.
  - gateway - never sends a ``PUT`` twice on aiohttp 3.10.
