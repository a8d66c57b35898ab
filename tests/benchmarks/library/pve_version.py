#!/usr/bin/python
"""The least that a Proxmox module can cost: it only calls /version."""

import os

from ansible.module_utils.basic import AnsibleModule
from proxmoxer import ProxmoxAPI

if __name__ == "__main__":
    module = AnsibleModule({})
    api = ProxmoxAPI(
        os.environ["PROXMOX_HOST"],
        port=os.environ["PROXMOX_PORT"],
        user=os.environ["PROXMOX_USER"],
        token_name=os.environ["PROXMOX_TOKEN_ID"],
        token_value=os.environ["PROXMOX_TOKEN_SECRET"],
        verify_ssl=os.environ["PROXMOX_CA_PATH"],
    )
    module.exit_json(**api.version.get())
