# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a cluster's `user.cfg` has room for more."""

from __future__ import annotations

from ..._core.errors import QuotaError
from ..api.cluster import Cluster
from . import size
from .directory import directory_of

MOST_PERCENT_FOR_LEASES = 95  # what is left beyond that is for holds


def is_nearly_full(cluster: Cluster) -> bool:
    """Whether it is past the mark at which provisioning stops. This needs no listing of the guests."""
    return size.estimate(directory_of(cluster).snapshot) > size.LIMIT * size.MOST_PERCENT // 100


def require_room_for(cluster: Cluster, more: int, percent: int = MOST_PERCENT_FOR_LEASES) -> None:
    """Fail unless it can take this many `more` bytes of leases."""
    used = size.estimate(directory_of(cluster).snapshot, cluster.pooled)
    if used + more > size.LIMIT * percent // 100:
        raise QuotaError(
            f"Proxmox's user.cfg has about {used // 1024} of its 1024 KiB in use, which leaves no room to store "
            "leases. An administrator must offboard users, or remove unused users, pools and ACLs"
        )
