# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""`quota_info` on Proxmox: options in, result out."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._core.findings import Review
from .._pve.api.cluster import Cluster
from .._pve.audit.info import quota_info
from .._pve.store.quotas import quotas_for
from .._pve.store.selection import Selection
from .pve_connection import connect


def read_cluster(module: AnsibleModule, review: Review) -> dict[str, Any]:
    cluster, selection = Cluster(connect(module.params)), Selection.from_options(module.params)
    quotas = quotas_for(cluster, module.params["policy_file"], preview=True)
    for warning in (*quotas.warnings, *selection.warnings(quotas)):
        module.warn(warning)
    return {"changed": False, **quota_info(cluster, quotas, selection.accounts(quotas) if selection else None, review)}
