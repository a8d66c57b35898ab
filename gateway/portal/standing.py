# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Where each of the caller's accounts stands: its usage, all else that limits it, and one word for the whole."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Final, NamedTuple

from ...plugins.module_utils._core.meters import Meter
from ...plugins.module_utils._core.scopes import PER_GUEST
from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._pve.accounting.status import QuotaStatus
from ...plugins.module_utils._pve.admission.rules import may_grow_in_grace
from ...plugins.module_utils._pve.audit.info import accounts_in
from ...plugins.module_utils._pve.audit.view import View
from ...plugins.module_utils._report.model import MeterRow, Owner
from .leases import GuestRun, read_runs
from .rooms import Room, tighter_rooms, usable_nodes
from .visit import Visit

EXPIRING_DAYS: Final = 14
SHARED_SECONDS: Final = 60  # how old the room in a group or on a node may be on a page
# In a cluster with no more guests, the budgets of groups and nodes are cheap enough to read for each visitor.
FEW_GUESTS: Final = 50
STATES: Final = ("locked", "expired", "over", "unknown", "full", "expiring", "near", "ok")  # the worst first


class Badge(NamedTuple):
    state: str
    text: str


@dataclass(frozen=True)
class Standing:
    owner: Owner
    status: QuotaStatus
    today: date
    rooms: list[Room]
    nodes: list[str]  # those that it can use
    shared_seconds: int  # how old the room in a group or on a node can be
    runs: Mapping[int, GuestRun]  # by VMID, of the guests that run

    @property
    def ending(self) -> list[int]:
        """The guests whose lease is near its end."""
        return [vmid for vmid, run in self.runs.items() if run.lease and run.lease.near]

    @property
    def record(self) -> Record | None:
        return self.status.record

    @property
    def meters(self) -> dict[Meter, MeterRow]:
        return {row.meter: row for row in self.owner.meters if row.meter}

    @property
    def in_grace(self) -> bool:
        owner, record = self.owner, self.record
        return owner.expired and not owner.locked and bool(record and record.lasts_through(self.today))

    def can_use(self, meter: Meter) -> bool:
        """Tell whether room on this meter is of any use, which for most it is not once the account has expired."""
        return not self.owner.closed or (self.in_grace and may_grow_in_grace(meter))

    @property
    def pressing(self) -> list[Room]:
        """The tight rooms. A crowded node is left out if the account has no guest there, and room elsewhere."""
        crowded = {room.meter.scope.node for room in self.rooms if room.tight}
        own = crowded if crowded.issuperset(self.nodes) else {guest.node for guest in self.owner.guests}
        summed = (room for room in self.rooms if room.tight and room.meter.scope != PER_GUEST)
        return [room for room in summed if room.meter.scope.node in ("", *own)]

    @property
    def badge(self) -> Badge:
        owner, record = self.owner, self.record
        days = (record.expires - self.today).days if record and record.expires else None
        full = next((room.cause for room in self.pressing if not room.left), None)
        cases = [
            (owner.locked, "locked", "Locked"),
            (owner.closed, "expired", "Expired"),
            (owner.state == "over", "over", "Over quota"),
            (not owner.known or any(r.left is None and r.group for r in self.rooms), "unknown", "Not known"),
            (owner.pressure == 1 or full == "holds", "full", "Full"),
            (full, "full", f"{full} full".capitalize()),
            (days == 0, "expiring", "Expires today"),
            (days and days <= EXPIRING_DAYS, "expiring", f"Expires in {days} day{'s' * (days != 1)}"),
            (owner.state == "near" or self.pressing, "near", "Nearly full"),
        ]
        return next((Badge(state, text) for applies, state, text in cases if applies), Badge("ok", "Room left"))


def own_standings(visit: Visit, shared_seconds: int = SHARED_SECONDS) -> list[Standing]:
    """Read the caller's own account and then their projects, if this credential may see their pools."""
    quotas, caller = visit.quotas, visit.caller
    projects = quotas.readable(quotas.projects)
    theirs = {caller.user, *(each.account for each in projects if each.includes(caller.user, visit.group_members))}
    seen = {account for pool, account in quotas.owners.items() if account in theirs and caller.may_see(pool)}
    return standings_of(visit, seen, shared_seconds)


def standings_of(visit: Visit, accounts: Collection[str], shared_seconds: int = SHARED_SECONDS) -> list[Standing]:
    if not accounts:
        return []
    cluster, view = visit.cluster, View(visit.cluster, visit.quotas, accounts)
    seconds = shared_seconds if len(cluster.listed) > FEW_GUESTS else 0

    def standing(owner: Owner) -> Standing:
        status, rooms, nodes = view.statuses[owner.account], [], []
        if status.record and not status.failure:
            rooms = tighter_rooms(view, status, status.record, lambda key, read: visit.recent.get(key, seconds, read))
            nodes = usable_nodes(view, status.record)
        runs = {run.vmid: run for run in read_runs(cluster, status.record)} if status.record else {}
        return Standing(owner, status, cluster.today, rooms, nodes, seconds, runs)

    # Side by side, as each private storage takes requests of its own.
    return cluster.client.each(standing, sorted(accounts_in(view), key=lambda owner: owner.kind != "user"))
