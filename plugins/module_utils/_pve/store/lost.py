# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Find the pools that have lost their record, as when someone replaces the comment in Proxmox's own dialog.

Provisioning revokes an account's grants before it removes the record. So a pool that has such a grant and no line
has lost one.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..._policy import names
from ..._policy.model import DamagedRecordError
from ..api.cluster import Cluster
from ..api.listings import text
from ..api.observation import once
from . import comments

# The roles that provisioning grants on an account's pool.
_POOL_ROLES = ("UQ-VMUser", "UQ-Gated", "UQ-Viewer")


@once
def lost_records(cluster: Cluster) -> Mapping[str, set[str]]:
    """Pool -> the users who still have an account's role on it."""
    pools = (pool for pool, comment in cluster.comments.items() if not comments.has_line(comment))
    by_path = {f"/pool/{pool}": pool for pool in pools if not names.is_reserved(pool)}
    lost: dict[str, set[str]] = {}
    for row in cluster.client.rows("/access/acl", "path", "roleid", "type", "ugid") if by_path else ():
        if row["path"] in by_path and row["roleid"] in _POOL_ROLES and row["type"] != "token":
            lost.setdefault(by_path[row["path"]], set()).update([text(row, "ugid")] if row["type"] == "user" else [])
    return lost


def refuse_lost_record(cluster: Cluster, pool: str | None) -> None:
    if pool and not comments.has_line(cluster.comments.get(pool)) and pool in lost_records(cluster):
        raise lost_record(pool)


def lost_record(pool: str) -> DamagedRecordError:
    return DamagedRecordError(
        f"Pool {pool} has lost its quota record, because the pool's comment was replaced. "
        "An administrator repairs that by provisioning the policy again."
    )
