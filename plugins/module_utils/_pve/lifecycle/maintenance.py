# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Beginning and ending a node's planned maintenance.

The node is closed before its holds are read, and an admission writes its hold before it last looks for closed nodes.
So each admission is either denied or waited for, and the footprints that are read after that are final.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

from ..._core.errors import QuotaError
from ..._policy.model import NODES_POOL
from ..access.size import require_room
from ..access.snapshot import read_snapshot
from ..accounting import backups
from ..accounting.maintenance import footprint_of
from ..accounting.usage import Accountant, Depth
from ..admission.rounds import read_holds
from ..api.client import Client
from ..api.cluster import Cluster
from ..store import comments, pools
from ..store.maintenance import Maintenance, in_maintenance
from ..store.published import published_in

POLL_SECONDS = 2


class Transition(NamedTuple):
    before: Maintenance | None
    after: Maintenance | None
    changed: bool
    failure: str | None = None  # the node is closed, but its footprints are not published
    warnings: tuple[str, ...] = ()


def begin(client: Client, node: str, patience: int, *, check: bool, announce: Callable[[str], None]) -> Transition:
    """Close a node to admissions, and publish its guests' footprints. `announce` hears of each finished step."""
    cluster = _observe(client)
    before = in_maintenance(cluster).get(node)
    if before and node in cluster.nodes and not cluster.nodes[node].online:
        return Transition(before, before, changed=False, warnings=_unknown_guests(cluster, node, before.footprints))
    cluster.online(node, ", so its guests cannot be read. Maintenance has to begin before a node goes down")
    closed = before or Maintenance(node, cluster.now)
    if before is None and not check:
        _store(cluster, closed)
        announce("closed")
    try:
        if not check:
            cluster = _wait_for_holds(client, node, patience)
        since, counts = closed.since or cluster.now, backups.on_own_storages(cluster, node)
        after = Maintenance(node, since, _footprints(cluster, node), backups=counts)
        stale = replace(closed, pools=()) != after
        if stale and not check:
            _store(cluster, after)
            announce("published")
    except QuotaError as error:
        cause = f"Node {node} is closed to admissions, but not ready to go down: {error}"
        return Transition(before, closed, before is None, str(error) if check else cause)
    return Transition(before, after, stale or before is None)


def end(client: Client, node: str, *, check: bool, announce: Callable[[str], None]) -> Transition:
    """Open a node to admissions again."""
    cluster = _observe(client)
    before = in_maintenance(cluster).get(node)
    if before is None and node not in cluster.nodes:
        cluster.online(node)  # fails, and names the nodes
    if before and not check:
        for pool in reversed(before.pools):
            pools.delete(client, pool)
        announce("ended")
    return Transition(before, None, before is not None, warnings=_unknown_guests(cluster, node, ()) if before else ())


def _unknown_guests(cluster: Cluster, node: str, known: Collection[int]) -> tuple[str, ...]:
    lost = [vmid for vmid, guest in cluster.listed.items() if guest.node == node and guest.pool and vmid not in known]
    if not lost or node not in cluster.nodes or cluster.nodes[node].online:
        return ()
    return (
        f"Node {node} is offline, and {len(lost)} of its guests, such as {min(lost)}, have no published footprint. "
        "Their accounts' usage is unknown until it is back",
    )


def _observe(client: Client) -> Cluster:
    cluster = Cluster(client)
    cluster.permissions.require({f"/pool/{NODES_POOL}/*": ["Pool.Allocate"]}, "begin or end a node's maintenance")
    return cluster


def _wait_for_holds(client: Client, node: str, patience: int) -> Cluster:
    """Wait until no hold is on the node, and return an observation from after that."""
    began = None
    while True:
        cluster = Cluster(client)
        began = began or cluster.now
        holds = [hold for hold in read_holds(cluster).live if node in hold.nodes]
        if not holds:
            return cluster
        if cluster.now - began >= patience:
            named = ", ".join(f"{hold.id} of {hold.claim.account}" for hold in holds[:5])
            raise QuotaError(
                f"after {patience} s it still has {len(holds)} holds ({named}). Run this again when their work is "
                "done, or release them: quota_admit with `state: released` and `hold`"
            )
        client.sleep(POLL_SECONDS)


def _footprints(cluster: Cluster, node: str) -> dict[int, dict[str, Any]]:
    """Measure each of the node's guests that is in a pool, as admission would. The others count for nobody."""
    published = published_in(cluster)
    records = {record.pool: record for record in published.readable(published.accounts)}
    here = [guest for guest in cluster.listed.values() if guest.node == node and guest.pool]
    cluster.prefetch_guests(guest.vmid for guest in here)
    footprints = {}
    for listed in here:
        if (guest := cluster.guest(listed.vmid)) and guest.node == node:
            accountant = Accountant(cluster, records.get(listed.pool or ""), Depth(live_status=True))
            footprints[guest.vmid] = footprint_of(cluster, accountant.allocation(guest), guest)
    return footprints


def _store(cluster: Cluster, maintenance: Maintenance) -> None:
    client, now = cluster.client, read_snapshot(cluster)
    wanted = {pool: comments.replace(now.pools.get(pool), line) for pool, line in maintenance.lines().items()}
    require_room([now, replace(now, pools={**now.pools, **wanted})], cluster.pooled)
    for pool, line in maintenance.lines().items():
        pools.put(client, pool, line, existing=now.pools)
    stored = in_maintenance(cluster).get(maintenance.node)
    for pool in stored.pools if stored else ():
        if pool not in wanted:
            pools.delete(client, pool)
