# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Clear away the boosts of managers and admins that have ended. They count for nothing, but take room in `user.cfg`."""

from __future__ import annotations

from ..api.cluster import Cluster
from ..store import boosts, pools


def clear_ended(cluster: Cluster, *, check_mode: bool = False) -> list[str]:
    """Returns the pools that go. It needs Pool.Allocate on them."""
    ended = boosts.spent(cluster.comments, cluster.today)
    for pool in () if check_mode else ended:
        pools.delete(cluster.client, pool)
    return ended
