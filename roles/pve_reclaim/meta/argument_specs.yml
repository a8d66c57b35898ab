---
argument_specs:
  main:
    short_description: End leases on Proxmox VE, lock expired accounts, and send notices
    version_added: 2.0.0
    author: The userquota.core maintainers (@userquota)
    description:
      - Runs M(userquota.core.pve_reclaim) once, whatever the hosts of the play, from the controller.
      - With C(pve_purge_policies) and C(pve_purge_after_days), the notices name the day of the purge.
    options:
      pve_reclaim_smtp_host:
        description: The mail server. Without one, the user's page is the only warning.
        type: str
        default: ""
      pve_reclaim_smtp_port:
        description: Its port.
        type: int
        default: 587
      pve_reclaim_smtp_security:
        description: C(starttls), C(tls) or C(none). By default C(tls) on port 465, and C(starttls) on any other.
        type: str
        default: ""
      pve_reclaim_smtp_user:
        description: The login at the mail server, if it wants one.
        type: str
        default: ""
      pve_reclaim_smtp_password:
        description: That login's password.
        type: str
        no_log: true
        default: ""
      pve_reclaim_smtp_ca_path:
        description: The CA certificates for the mail server's, in place of the system's.
        type: str
        default: ""
      pve_reclaim_smtp_validate_certs:
        description: Whether to verify the mail server's certificate.
        type: bool
        default: true
      pve_reclaim_from:
        description: The address that mail comes from. Required with a mail server.
        type: str
        default: ""
      pve_reclaim_timezone:
        description: The time zone of the times in a mail, such as C(Europe/Berlin).
        type: str
        default: UTC
      pve_reclaim_page_url:
        description: The address of the user's page, for the mails to name.
        type: str
        default: ""
      pve_reclaim_shutdown_timeout:
        description: The seconds that a guest gets to shut down before it is stopped by force.
        type: int
        default: 180
      pve_reclaim_policies:
        description: Act only on the accounts of the policies with these names. By default, on all.
        type: list
        elements: str
        default: []
      pve_reclaim_connection:
        description: The provisioning account's connection options, such as C(api_host) and C(audit_log).
        type: dict
        default: {}
