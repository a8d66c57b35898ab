# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""`quota_info` on Proxmox: read the cluster once, then describe it and look for faults."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._policy.model import Policy
from .._pve.api.cluster import Cluster
from .._pve.api.quotas import quotas_for
from .._pve.audit.checks import audit
from .._pve.audit.overview import account_document, node_document, user_document
from .._pve.audit.view import View
from .pve_connection import connect


def run(module: AnsibleModule) -> dict[str, Any]:
    cluster = Cluster(connect(module.params))
    quotas = quotas_for(cluster, module.params["policy_file"])
    for warning in quotas.warnings if isinstance(quotas, Policy) else ():
        module.warn(warning)
    users = [user.strip() for user in module.params["users"] or ()] or None
    return {"changed": False, **report(View(cluster, quotas, users))}


def report(view: View) -> dict[str, Any]:
    cluster = view.cluster
    return {
        "users": {
            user: user_document(cluster, account, view.pools.get(user)) for user, account in view.accounts.items()
        },
        "groups": {
            group.name: {"members": list(group.members), **account_document(account)}
            for group, account in zip(view.groups, view.budgets, strict=True)
        },
        "nodes": {node: node_document(cluster, node) for node in sorted(cluster.nodes) if view.whole},
        "findings": [finding.document() for finding in audit(view)],
    }
