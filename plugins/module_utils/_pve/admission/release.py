# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Giving a hold back, once Proxmox's work on it is known to be over."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._core.errors import BadRequestError, RefusedError
from ..api.client import Client, path_of
from ..api.cluster import Cluster
from ..api.listings import Listed
from . import holds
from .hold_format import Hold
from .holds import HOLD_ID, UNDECIDED_SECONDS


@dataclass(frozen=True)
class Release:
    changed: bool = False
    kept: str | None = None  # why the hold is still there
    outside_pool: str | None = None  # a message, if a new guest is not in the pool
    pool: str | None = None
    account: str | None = None


def release(
    client: Client, account: str | None, hold_id: str, *, outcome_known: bool = True, dry_run: bool = False
) -> Release:
    hold = _own_hold(client, account, hold_id)
    if hold is None:
        return Release(account=account)
    account, cluster = hold.claim.account, Cluster(client)
    cluster.permissions.require(holds.PRIVILEGES, "release a hold")
    if _task_is_running(cluster, hold):
        why, seconds = "Proxmox is still at work on it, and the room is free as soon as that ends", 0
    elif not outcome_known and not (hold.charged and all(_task_has_run(cluster, hold, v) for v in hold.charged)):
        why = f"Proxmox may yet act on the request, so the room is free in {UNDECIDED_SECONDS} s at the latest"
        seconds = UNDECIDED_SECONDS
    else:
        outside_pool = _outside_pool_message(cluster, hold)
        if not dry_run:
            holds.delete(client, hold)
        return Release(changed=True, outside_pool=outside_pool, pool=hold.pool, account=account)
    shortened = replace(hold, expires=min(hold.expires, cluster.now + seconds))
    if shortened != hold and not dry_run:
        holds.rewrite(client, shortened)
    kept = f"{account}: hold {hold.id} is kept: {why}"
    return Release(changed=shortened != hold, kept=kept, pool=hold.pool, account=account)


def _own_hold(client: Client, account: str | None, hold_id: str) -> Hold | None:
    if not HOLD_ID.fullmatch(hold_id):
        raise BadRequestError(f"{hold_id!r} is not a hold: pass the `hold` that quota_admit returned")
    hold = holds.fetch(client, hold_id)
    if hold and account not in (None, hold.claim.account):
        raise RefusedError(f"Hold {hold_id} is not {account}'s but {hold.claim.account}'s: release it in that name")
    return hold


def _created(cluster: Cluster, hold: Hold) -> list[Listed]:
    return [cluster.listed[int(vmid)] for vmid in hold.claim.created if int(vmid) in cluster.listed]


def _task_is_running(cluster: Cluster, hold: Hold) -> bool:
    """Tasks are read before the list of guests, which must show what a finished task left."""
    work = holds.activity_on(cluster, hold)
    if work.unreachable_node:
        # To release a hold that has expired is an operator's word that the node is off, and not merely cut off.
        node = cluster.nodes.get(work.unreachable_node)
        return cluster.now < hold.expires or bool(node and node.online)
    if not work.running:
        return False
    done = [guest for guest in _created(cluster, hold) if guest.pool == hold.pool and guest.lock is None]
    if len(done) == len(hold.claim.created):
        return any(holds.activity_on(cluster, hold, hold.charged))  # tasks on a clone's source may be other people's
    return True


def _task_has_run(cluster: Cluster, hold: Hold, vmid: int) -> bool:
    """Whether Proxmox got the request for this guest. It is asked only when no task is running."""
    copies = len(hold.vmids) > len(hold.charged) and str(vmid) in hold.claim.created
    if copies and vmid in cluster.listed:  # a clone's task is filed under its source
        return cluster.listed[vmid].lock is None
    return any(
        cluster.client.rows(path_of("nodes", node, "tasks"), "endtime", vmid=vmid, since=hold.created, limit=1)
        for node in hold.nodes
    )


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
