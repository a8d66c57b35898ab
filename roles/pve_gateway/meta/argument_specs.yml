---
argument_specs:
  main:
    short_description: Install the quota gateway in front of Proxmox VE as a systemd service
    version_added: 1.1.0
    author: The userquota.core maintainers (@userquota)
    description:
      - Installs the gateway on a Proxmox VE node or another Debian host, as an unprivileged service with a token of its own.
      - A new version or setting takes over while the old process finishes its requests.
    options:
      pve_gateway_state:
        description: V(absent) removes the service, its code and its token. The audit log stays, and so does a closed port 8006.
        type: str
        choices: [present, absent]
        default: present
      pve_gateway_listen:
        description: A port on every address, or C(ADDRESS:PORT).
        type: str
        default: "8443"
      pve_gateway_mode:
        description: V(observe) refuses nothing, and logs what V(enforce) would have.
        type: str
        choices: [enforce, observe]
        default: enforce
      pve_gateway_upstreams:
        description: The nodes that get the requests, as C(HOST) or C(HOST:PORT), by a name in their certificate. When one fails, the next takes over.
        type: list
        elements: str
        default: [localhost]
      pve_gateway_ca_path:
        description: On the gateway's host, the CA of those nodes. The system's own CAs are trusted too.
        type: path
        default: /etc/pve/pve-root-ca.pem
      pve_gateway_cert:
        description:
          - On the gateway's host, its certificate and chain. By default the one that the node's own web interface shows.
          - It is read again every hour, so a renewal needs no run.
        type: str
        default: ""
      pve_gateway_key:
        description: The key of O(pve_gateway_cert).
        type: str
        default: ""
      pve_gateway_button:
        description: Whether Proxmox's start page gets the quota button.
        type: bool
        default: true
      pve_gateway_free_routes:
        description: Routes to pass on although the gateway cannot price them, each as C(METHOD /path).
        type: list
        elements: str
        default: []
      pve_gateway_logs_kept:
        description: How many rotated audit logs are kept. The log is rotated each month, or once it is past 100 MB.
        type: int
        default: 24
        version_added: 2.0.0
      pve_gateway_user:
        description: The gateway's own account in Proxmox. It reads usage and writes holds.
        type: str
        default: gateway@pve
      pve_gateway_token_name:
        description: The name of its token, which all gateways share.
        type: str
        default: gateway
      pve_gateway_token_secret:
        description: The secret of a token that you made yourself. The role then neither makes nor removes one.
        type: str
        default: ""
      pve_gateway_secret_file:
        description: On the controller, the file that keeps the secret. By default C(~/.config/userquota/<user>.<token name>.secret).
        type: path
      pve_gateway_connection:
        description:
          - An administrator's connection options, such as C(api_host), with which the controller makes the token.
          - Those that are left out come from C(module_defaults) or the environment.
        type: dict
        default: {}
      pve_gateway_api_port: &api_port
        description:
          - For the entry point C(api_port). V(closed) closes port 8006 to all but O(pve_gateway_allow_from), and V(open) undoes that.
        type: str
        choices: [unchanged, closed, open]
        default: unchanged
      pve_gateway_allow_from: &allow_from
        description: The addresses and networks that may still reach port 8006. It must have the nodes, the gateways and the controller.
        type: list
        elements: str
        default: []
      pve_gateway_controller_address: &controller_address
        description: The address from which the controller reaches port 8006. By default the one that its SSH connection comes from.
        type: str
        default: ""
  api_port:
    short_description: Close or open port 8006 on the nodes
    version_added: 1.1.0
    author: The userquota.core maintainers (@userquota)
    description:
      - The gateway binds only those who cannot reach port 8006 themselves. SPICE consoles, on port 3128, are left alone.
    options:
      pve_gateway_api_port: *api_port
      pve_gateway_allow_from: *allow_from
      pve_gateway_controller_address: *controller_address
