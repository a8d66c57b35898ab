# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Hold the name of a file while Proxmox copies it into place, so that no other gateway lets it be replaced.

The hold claims no room. Its id comes from the name, and only one of two rivals can create that pool.
"""

from __future__ import annotations

import hashlib
from contextlib import suppress

from ..._core.errors import QuotaError
from ..._core.holds import Claim
from ..api.client import Client
from ..api.cluster import Cluster
from ..store import holds as stored
from ..store.holds import Hold, Purpose
from .batch import PROXY_SECONDS
from .rounds import UNDECIDED_SECONDS, read_holds


def hold_name(client: Client, user: str, volume: str) -> bool:
    """Hold a name, or return False if it is held. Like any call's hold, it expires, but never while its task runs."""
    cluster, name = Cluster(client), _hold_id(volume)
    now = cluster.now
    if stored.pool_of(name) in cluster.comments:
        if any(hold.id == name for hold in read_holds(cluster, hurried=True).live):
            return False
        stored.rewrite(client, name, ())
    expires, nodes = now + PROXY_SECONDS + UNDECIDED_SECONDS, tuple(cluster.online_nodes)
    hold = Hold(name, Claim(user), now, expires, granted=True, purpose=Purpose.CALL, nodes=nodes, jobs=True)
    return stored.create(client, name, [hold], cluster.comments)


def release_name(client: Client, volume: str) -> None:
    with suppress(QuotaError):  # it expires
        stored.rewrite(client, _hold_id(volume), ())


def _hold_id(volume: str) -> str:
    return f"h{hashlib.sha256(volume.encode()).hexdigest()[:16]}"
