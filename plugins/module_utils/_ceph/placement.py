# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Ceph's limit on placement groups, of which every pool needs some."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from .._core.errors import QuotaError
from .client import Ceph

# The monitors apply the limit as if a smaller cluster had this many.
_LEAST_OSDS = 3


class Placement(NamedTuple):
    osds: int  # those that are `in`
    copies: Mapping[str, int]  # for each pool, its placement groups times its replicas


def parse_placement(osd_dump: Any) -> Placement:
    return Placement(
        osds=sum(bool(osd["in"]) for osd in osd_dump["osds"]),
        copies={p["pool_name"]: max(p["pg_num"], p["pg_num_target"]) * p["size"] for p in osd_dump["pools"]},
    )


def require_room(ceph: Ceph, placement: Placement, new_pools: Collection[str], pg_num: int) -> None:
    """Refuse the whole plan, where Ceph would create pools until it met the limit."""
    # From a monitor, since `ceph config get` does not see what ceph.conf sets, as Proxmox's does the size.
    leader = ceph.read(lambda status: str(status["quorum_leader_name"]), "ceph", "quorum_status")
    per_osd, replicas = ceph.read(
        lambda config: (int(config["mon_max_pg_per_osd"]), int(config["osd_pool_default_size"])),
        *("ceph", "tell", f"mon.{leader}", "config", "show"),
    )
    most = per_osd * max(placement.osds, _LEAST_OSDS)
    taken = sum(copies for name, copies in placement.copies.items() if name not in new_pools)
    fit = max(0, most - taken) // (pg_num * replicas)
    if len(new_pools) > fit:
        raise QuotaError(
            f"{len(new_pools)} new pools would pass the cluster's limit of {most} placement groups "
            f"(mon_max_pg_per_osd is {per_osd}, OSDs: {placement.osds}). {taken} are taken and each pool needs "
            f"{pg_num * replicas}, counting replicas, so {fit} more {'account fits' if fit == 1 else 'accounts fit'}. "
            "Nothing was changed. Give fewer accounts a private storage, add OSDs, or raise mon_max_pg_per_osd."
        )
