# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""`quota_info` on Proxmox: options in, result out."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._policy.model import Policy
from .._pve.api.cluster import Cluster
from .._pve.api.quotas import quotas_for
from .._pve.audit.info import quota_info
from .pve_connection import connect


def run(module: AnsibleModule) -> dict[str, Any]:
    cluster = Cluster(connect(module.params))
    quotas = quotas_for(cluster, module.params["policy_file"])
    for warning in quotas.warnings if isinstance(quotas, Policy) else ():
        module.warn(warning)
    users = [user.strip() for user in module.params["users"] or ()] or None
    return {"changed": False, **quota_info(cluster, quotas, users)}
