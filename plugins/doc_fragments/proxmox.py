# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  api_host:
    description:
      - A node of the Proxmox VE cluster. Needed on Proxmox, here or in E(PROXMOX_HOST).
    type: str
  api_port:
    description:
      - The port of the API, 8006 unless set here or in E(PROXMOX_PORT).
    type: int
  api_user:
    description:
      - The user to connect as, such as V(root@pam). Needed on Proxmox, here or in E(PROXMOX_USER).
    type: str
  api_password:
    description:
      - The password of O(api_user), when no token is given. Falls back to E(PROXMOX_PASSWORD).
    type: str
  api_token_id:
    description:
      - The name of an API token of O(api_user), which is the part after the V(!). Falls back to E(PROXMOX_TOKEN_ID).
    type: str
  api_token_secret:
    description:
      - The secret of that token. Falls back to E(PROXMOX_TOKEN_SECRET).
    type: str
  validate_certs:
    description:
      - Whether to check the TLS certificate of O(api_host). Falls back to E(PROXMOX_VALIDATE_CERTS).
    type: bool
    default: true
  ca_path:
    description:
      - A file of CA certificates to trust, such as a copy of the cluster's C(/etc/pve/pve-root-ca.pem).
        Falls back to E(PROXMOX_CA_PATH).
    type: path
  api_timeout:
    description:
      - Seconds to wait for each reply. A read is tried three times. Falls back to E(PROXMOX_API_TIMEOUT).
    type: int
    default: 30
attributes:
  action_group:
    description: Takes defaults from C(group/userquota.core.proxmox) in C(module_defaults).
    support: full
    membership:
      - userquota.core.proxmox
requirements:
  - proxmoxer, requests and PyYAML, for Proxmox (C(pip install proxmoxer requests pyyaml))
"""
