---
major_changes:
  - The gateway, an optional reverse proxy in front of Proxmox's port 8006, makes limits bind in the web interface,
    Terraform, Packer and every other client. Its ``observe`` mode only logs what it would refuse. See ``docs/gateway.md``.
minor_changes:
  - The gateway shows each user their limits, their guests and what would free room at ``/userquota/``, and as JSON at
    ``/userquota/api/me``. A button in Proxmox's interface opens that page.
  - pve_gateway - a new role, with the playbook ``gateway``, installs the gateway as an unprivileged systemd service,
    upgrades it without dropping a request, removes it, and on request closes port 8006 to all but a list of addresses.
