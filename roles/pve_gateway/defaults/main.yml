---
pve_gateway_state: present
pve_gateway_listen: "8443"
pve_gateway_mode: enforce
pve_gateway_upstreams: [localhost]
pve_gateway_ca_path: /etc/pve/pve-root-ca.pem
pve_gateway_cert: ""
pve_gateway_key: ""
pve_gateway_button: true
pve_gateway_free_routes: []
pve_gateway_logs_kept: 24
pve_gateway_user: gateway@pve
pve_gateway_token_name: gateway
pve_gateway_token_secret: ""
pve_gateway_secret_file: "~/.config/userquota/{{ pve_gateway_user }}.{{ pve_gateway_token_name }}.secret"
pve_gateway_connection: {}
pve_gateway_api_port: unchanged
pve_gateway_allow_from: []
pve_gateway_controller_address: ""
