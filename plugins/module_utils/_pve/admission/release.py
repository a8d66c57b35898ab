# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Giving a hold back, once Proxmox's work on it is known to be over."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._core.errors import QuotaError
from ..client import Client, path_of
from ..cluster import Cluster
from . import holds
from .holds import HOLD_ID, UNDECIDED_SECONDS, Hold


@dataclass(frozen=True)
class Release:
    changed: bool = False
    kept: str | None = None  # why the hold is still there
    stray: str | None = None  # the new guest is outside the pool
    pool: str | None = None


def release(client: Client, user: str, hold_id: str, *, outcome_known: bool = True, dry_run: bool = False) -> Release:
    if not HOLD_ID.fullmatch(hold_id):
        raise QuotaError(f"{hold_id!r} is not a hold: pass the `hold` that quota_admit returned")
    hold = holds.fetch(client, hold_id)
    if hold is None:
        return Release()
    if hold.claim.user != user:
        raise QuotaError(f"Hold {hold_id} is not {user}'s but {hold.claim.user}'s")
    cluster = Cluster(client)
    cluster.permissions.require(holds.PRIVILEGES, "release a hold")
    at_work = hold.at_work(cluster)  # before the list of guests, which must show what a finished task left
    made = cluster.listed.get(int(hold.claim.guest)) if hold.claim.guest else None
    landed = made is not None and made.pool == hold.pool and made.lock is None
    if at_work and landed:
        # Tasks on a clone's source may be other people's clones.
        at_work = replace(hold, vmids=(int(hold.claim.guest or 0),)).at_work(cluster)

    if at_work:
        kept, expires = "Proxmox is still at work on it, and the room is free as soon as that ends", cluster.now
    elif not outcome_known and not _task_has_run(cluster, hold):
        kept = f"Proxmox may yet act on the request, so the room is free in {UNDECIDED_SECONDS} s at the latest"
        expires = cluster.now + UNDECIDED_SECONDS
    else:
        if not dry_run:
            holds.delete(client, hold)
        stray = made is not None and hold.pool is not None and made.pool != hold.pool
        return Release(True, stray=_stray(hold, made.pool) if made and stray else None, pool=hold.pool)
    if expires < hold.expires and not dry_run:
        holds.rewrite(client, replace(hold, expires=expires))
    return Release(expires < hold.expires, kept=f"{user}: hold {hold.id} is kept: {kept}", pool=hold.pool)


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


def _stray(hold: Hold, pool: str | None) -> str:
    where = f"in pool {pool}" if pool else "in no pool"
    return (
        f"{hold.claim.user}: guest {hold.claim.guest} exists {where}, so the quota does not count it. "
        f"Add it to pool {hold.pool} or destroy it, and have the tool create guests in the `pool` that is returned"
    )
