# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What Proxmox shows of its own Ceph cluster. A pool's quota is not among it."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..._hard_caps.ceph_marks import APPLICATION, QUOTA_KEY
from .client import path_of
from .cluster import Cluster
from .observation import once


@once
def noted_quotas(cluster: Cluster, node: str) -> Mapping[str, int]:
    """For each pool, the quota that ceph_user_pool last set. 0 if it set none."""
    cluster.permissions.require({"/": ["Sys.Audit"]}, "see Ceph's pools")
    quotas = {}
    for row in cluster.client.rows(path_of("nodes", node, "ceph", "pool"), "pool_name"):
        note = str(((row.get("application_metadata") or {}).get(APPLICATION) or {}).get(QUOTA_KEY))
        quotas[row["pool_name"]] = int(note) if note.isdecimal() else 0
    return quotas


@once
def full_pools(cluster: Cluster) -> frozenset[str]:
    """List the pools in which Ceph has stopped writes."""
    cluster.permissions.require({"/": ["Sys.Audit"]}, "see Ceph's pools")
    checks = cluster.client.row("/cluster/ceph/status", "health")["health"].get("checks", {})
    details = " ".join(detail["message"] for detail in checks.get("POOL_FULL", {}).get("detail", ()))
    return frozenset(re.findall(r"pool '([^']+)' is full", details))
