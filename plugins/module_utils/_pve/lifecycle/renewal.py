# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Renew a lease. The caller's right to do so is for the entrance to check."""

from __future__ import annotations

from contextlib import suppress

from ..._core.errors import QuotaError, RefusedError
from ..._policy.model import Record
from ..access.room import require_room_for
from ..accounting.leases import Lease, in_utc, lease_of, record_of
from ..api.cluster import Cluster
from ..store import leases as store
from ..store.leases import ENDED, LEASES_POOL, RENEWED

# Each renewal rewrites user.cfg, so one that would gain less than this is not stored.
_LEAST_GAIN = 60
# With this many waiting to be moved into the ledger, `reclaim` is not running.
MOST_WAITING = 1000


def renew(cluster: Cluster, vmid: int) -> Lease:
    """Renew a lease, and return it. If that does not hold, as when the shutdown came first, raises `RefusedError`."""
    record, lease = _renewable(cluster, vmid)
    if not lease.near and lease.now + lease.seconds - lease.due < min(_LEAST_GAIN, lease.notice):
        return lease
    needs = {f"/pool/{LEASES_POOL}/*": ["Pool.Allocate"]}
    cluster.permissions.require(needs, "renew leases until the playbook that made this token runs again")
    waiting = store.read_decisions(cluster)
    if len(waiting) >= MOST_WAITING and vmid not in waiting and not lease.marks.promised:
        raise QuotaError(f"{MOST_WAITING} renewals wait for the playbook reclaim. An administrator must run it")
    require_room_for(cluster, 0)
    decision = store.decide(cluster, vmid, lease.marks, RENEWED, cluster.now)
    if decision and decision.kind == ENDED:
        raise _too_late(vmid)
    # The pool id is free again once a shutdown is done, so only a second look tells that there was none.
    after = cluster.anew(after=decision.poolid if decision else None)
    renewed = lease_of(after, record, vmid)
    if renewed is None:
        raise RefusedError(f"Guest {vmid} was shut down before its lease could be renewed. Start it again")
    if renewed.near:
        raise QuotaError(f"The renewal of guest {vmid} was not stored. Try again")
    with suppress(QuotaError):  # `reclaim` deletes them too
        for earlier in waiting.get(vmid, ()):
            if decision and earlier.kind == RENEWED and earlier.at < decision.at:
                store.forget(cluster.client, earlier)
    return renewed


def _renewable(cluster: Cluster, vmid: int) -> tuple[Record, Lease]:
    record = record_of(cluster, vmid)
    lease = lease_of(cluster, record, vmid) if record else None
    if record is None or lease is None:
        raise RefusedError(f"Guest {vmid} has no lease to renew: it is shut down, or may run for as long as you like")
    if lease.shutdown:
        raise _too_late(vmid)
    if not lease.renewable:
        raise RefusedError(
            f"Guest {vmid} has a passed-through device, so its lease cannot be renewed. It ends at {in_utc(lease.end)}"
        )
    return record, lease


def _too_late(vmid: int) -> RefusedError:
    return RefusedError(f"The lease of guest {vmid} has ended, and it is being shut down. Start it again afterwards")
