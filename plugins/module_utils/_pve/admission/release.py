# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Give back a hold by its id, from any process, once Proxmox's work on it is known to be over."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import StrEnum

from ..._core.errors import BadRequestError, RefusedError
from ..api.client import Client
from ..api.cluster import Cluster
from ..api.listings import Listed
from ..store import holds as stored
from ..store.holds import HOLD_ID, Hold
from .activity import activity_on, has_run
from .rounds import UNDECIDED_SECONDS


class WorkOutcome(StrEnum):
    """What the caller knows about the work that a hold was for."""

    KNOWN = "known"  # Proxmox has answered each request
    UNKNOWN = "unknown"  # a request may still be on its way
    NODE_OFF = "node_off"  # an operator's word that a node which cannot be reached is off, and not merely cut off


@dataclass(frozen=True)
class Release:
    changed: bool = False
    kept: str | None = None  # why the hold is still there
    outside_pool: str | None = None  # a message, if a new guest is not in the pool
    pool: str | None = None
    account: str | None = None


def release(
    client: Client,
    account: str | None,
    hold_id: str,
    outcome: WorkOutcome = WorkOutcome.KNOWN,
    *,
    dry_run: bool = False,
) -> Release:
    if not HOLD_ID.fullmatch(hold_id):
        raise BadRequestError(f"{hold_id!r} is not a hold: pass the `hold` that quota_admit returned")
    batch = {hold.id: hold for hold in stored.fetch(client, stored.batch_of(hold_id))}
    hold = batch.get(hold_id)
    if hold is None or hold.done:
        return Release(account=account)
    if account not in (None, hold.claim.account):
        raise RefusedError(f"Hold {hold_id} is not {account}'s but {hold.claim.account}'s: release it in that name")
    account, cluster = hold.claim.account, Cluster(client)
    cluster.permissions.require(stored.PRIVILEGES, "release a hold")

    if reason := _why_kept(cluster, hold, outcome):
        why, seconds = reason
        after = replace(hold, expires=min(hold.expires, cluster.now + seconds))
        result = Release(after != hold, kept=f"{account}: hold {hold.id} is kept: {why}")
    else:
        after, result = replace(hold, done=True), Release(True, outside_pool=_outside_pool_message(cluster, hold))
    if result.changed and not dry_run:
        stored.rewrite(client, hold.batch, {**batch, hold_id: after}.values())
    return replace(result, pool=hold.pool, account=account)


def _why_kept(cluster: Cluster, hold: Hold, outcome: WorkOutcome) -> tuple[str, int] | None:
    """Say why the hold must stay, and for how many seconds even with no task. Tasks are read before the guests."""
    work = activity_on(cluster, hold)
    if work.running and _are_made(cluster, hold):
        work = activity_on(cluster, hold, hold.charged)  # tasks on a clone's source may be other people's
    if work.running:
        return "Proxmox is still at work on it, and the room is free as soon as that ends", 0
    if node := work.unreachable_node:
        if outcome is WorkOutcome.NODE_OFF and node not in cluster.online_nodes:
            return None
        why = f"node {node} cannot say whether it is still at work on it. If that node is off, give `outcome: node_off`"
        return why, UNDECIDED_SECONDS
    if outcome is WorkOutcome.UNKNOWN and not has_run(cluster, hold):
        why = f"Proxmox may yet act on the request, so the room is free in {UNDECIDED_SECONDS} s at the latest"
        return why, UNDECIDED_SECONDS
    return None


def _are_made(cluster: Cluster, hold: Hold) -> bool:
    made = [guest for guest in _created(cluster, hold) if guest.pool == hold.pool and guest.lock is None]
    return len(made) == len(hold.claim.created)


def _created(cluster: Cluster, hold: Hold) -> list[Listed]:
    return [cluster.listed[int(vmid)] for vmid in hold.claim.created if int(vmid) in cluster.listed]


def _outside_pool_message(cluster: Cluster, hold: Hold) -> str | None:
    outside = [
        f"guest {guest.vmid} exists {f'in pool {guest.pool}' if guest.pool else 'in no pool'}"
        for guest in _created(cluster, hold)
        if hold.pool not in (None, guest.pool)
    ]
    if not outside:
        return None
    return (
        f"{hold.claim.account}: {', and '.join(outside)}, so the quota does not count it. If this request "
        f"made it, move it to pool {hold.pool}, and have the tool create guests in the `pool` that is returned"
    )
