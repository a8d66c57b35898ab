# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Giving a hold back, once Proxmox's work on it is known to be over."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._core.errors import QuotaError
from ..api.client import Client, path_of
from ..api.cluster import Cluster
from ..api.listings import Listed
from . import holds
from .holds import HOLD_ID, UNDECIDED_SECONDS, Hold


@dataclass(frozen=True)
class Release:
    changed: bool = False
    kept: str | None = None  # why the hold is still there
    stray: str | None = None  # the new guest is outside the pool
    pool: str | None = None
    user: str | None = None


def release(
    client: Client, user: str | None, hold_id: str, *, outcome_known: bool = True, dry_run: bool = False
) -> Release:
    hold = _own_hold(client, user, hold_id)
    if hold is None:
        return Release(user=user)
    user, cluster = hold.claim.user, Cluster(client)
    cluster.permissions.require(holds.PRIVILEGES, "release a hold")
    if _still_at_work(cluster, hold):
        why, seconds = "Proxmox is still at work on it, and the room is free as soon as that ends", 0
    elif not outcome_known and not _task_has_run(cluster, hold):
        why = f"Proxmox may yet act on the request, so the room is free in {UNDECIDED_SECONDS} s at the latest"
        seconds = UNDECIDED_SECONDS
    else:
        stray = _stray(cluster, hold)
        if not dry_run:
            holds.delete(client, hold)
        return Release(changed=True, stray=stray, pool=hold.pool, user=user)
    shortened = replace(hold, expires=min(hold.expires, cluster.now + seconds))
    if shortened != hold and not dry_run:
        holds.rewrite(client, shortened)
    return Release(changed=shortened != hold, kept=f"{user}: hold {hold.id} is kept: {why}", pool=hold.pool, user=user)


def _own_hold(client: Client, user: str | None, hold_id: str) -> Hold | None:
    if not HOLD_ID.fullmatch(hold_id):
        raise QuotaError(f"{hold_id!r} is not a hold: pass the `hold` that quota_admit returned")
    hold = holds.fetch(client, hold_id)
    if hold and user not in (None, hold.claim.user):
        raise QuotaError(f"Hold {hold_id} is not {user}'s but {hold.claim.user}'s: release it with that `user`")
    return hold


def _made(cluster: Cluster, hold: Hold) -> Listed | None:
    return cluster.listed.get(int(hold.claim.guest)) if hold.claim.guest else None


def _still_at_work(cluster: Cluster, hold: Hold) -> bool:
    """Tasks are read before the list of guests, which must show what a finished task left."""
    if not hold.at_work(cluster):
        return False
    made = _made(cluster, hold)
    if made and made.pool == hold.pool and made.lock is None:
        return replace(hold, vmids=(made.vmid,)).at_work(cluster)  # tasks on a clone's source may be other people's
    return True


def _task_has_run(cluster: Cluster, hold: Hold) -> bool:
    """Whether Proxmox got the request. It is asked only when no task is running."""
    vmids = [int(hold.claim.guest)] if hold.claim.guest else hold.vmids
    if len(hold.vmids) > len(vmids) and vmids[0] in cluster.listed:  # a clone, whose task is filed under its source
        return cluster.listed[vmids[0]].lock is None
    return any(
        cluster.client.rows(path_of("nodes", node, "tasks"), "endtime", vmid=vmid, since=hold.created, limit=1)
        for node in hold.nodes
        for vmid in vmids
    )


def _stray(cluster: Cluster, hold: Hold) -> str | None:
    made = _made(cluster, hold)
    if made is None or hold.pool in (None, made.pool):
        return None
    where = f"in pool {made.pool}" if made.pool else "in no pool"
    return (
        f"{hold.claim.user}: guest {made.vmid} exists {where}, so the quota does not count it. If this request "
        f"made it, move it to pool {hold.pool}, and have the tool create guests in the `pool` that is returned"
    )
