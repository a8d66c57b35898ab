---
__pve_gateway_packages: [logrotate, python3-aiohttp, python3-jinja2, python3-prometheus-client]
__pve_gateway_code: /opt/userquota-gateway
__pve_gateway_settings: /etc/userquota-gateway
__pve_gateway_rotation: /etc/logrotate.d/userquota-gateway
__pve_gateway_units:
  - userquota-gateway.socket
  - userquota-gateway@.service
  - userquota-gateway-certificate.service
  - userquota-gateway-certificate.timer
__pve_gateway_port_unit: userquota-api-port.service
# A module runs in the playbook's folder, which for a playbook run by name lies inside the collection.
__pve_gateway_secret_file: "{{ pve_gateway_secret_file | expanduser | realpath }}"
__pve_gateway_secret: "{{ pve_gateway_token_secret or lookup('ansible.builtin.file', __pve_gateway_secret_file, errors='ignore') or '' }}"
__pve_gateway_archive: "{{ __pve_gateway_code }}/{{ __pve_gateway_packed.stdout | basename }}"
# Each change to the code or to a setting makes a new instance, which takes over from the old one.
__pve_gateway_instance: >-
  {{ ([lookup('ansible.builtin.template', 'settings.env.j2'), lookup('ansible.builtin.template', 'userquota-gateway@.service.j2')]
  | join | hash('sha256'))[:12] }}
