# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What leaves an account less room than its own limits show: holds, its groups, the nodes and its private storage.

Only the room is told. A shared limit or its usage would give away what other people use.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeAlias

from ...plugins.module_utils._core.amounts import UNLIMITED, add
from ...plugins.module_utils._core.dimensions import CORES, DISK, MEMORY
from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._core.holds import Claim, held
from ...plugins.module_utils._core.meters import ANY, Meter
from ...plugins.module_utils._core.rule import Budget
from ...plugins.module_utils._core.scopes import PER_GUEST, TOTAL, capacity_of, on_node
from ...plugins.module_utils._core.verdict import scope_name
from ...plugins.module_utils._policy.model import Group, Record
from ...plugins.module_utils._pve.accounting import budgets
from ...plugins.module_utils._pve.accounting.status import QuotaStatus, depth_for
from ...plugins.module_utils._pve.accounting.usage import Accountant
from ...plugins.module_utils._pve.admission.private_space import largest_new_disk
from ...plugins.module_utils._pve.admission.rounds import read_holds
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.observation import once
from ...plugins.module_utils._pve.audit.view import View
from ...plugins.module_utils._pve.pricing.node_load import listed_load
from ...plugins.module_utils._report.model import NEAR
from ...plugins.module_utils._report.units import unit_of

# Reads a budget that many visitors share, or gives a recent reading of it.
Share: TypeAlias = Callable[[Hashable, Callable[[], Budget | None]], Budget | None]


class Room(NamedTuple):
    cause: str  # `holds`, `group`, `node` or `storage`
    meter: Meter
    left: int | None  # None: not known
    tight: bool = False  # most of the limit is taken
    group: str | None = None

    @property
    def figure(self) -> float | None:
        return None if self.left is None else self.meter.dimension.figure(self.left)

    @property
    def document(self) -> dict[str, object]:
        name, scope = self.meter.name, scope_name(self.meter, self.group)
        return {"cause": self.cause, "dimension": name, "scope": scope, "unit": unit_of(name), "room": self.figure}


def usable_nodes(view: View, record: Record) -> list[str]:
    online = sorted(view.cluster.online_nodes)
    allowed = (name for name in online if record.pins.nodes is None or name in record.pins.nodes)
    return [name for name in allowed if record.limits.of(Meter(CORES, scope=on_node(name))) != 0]


def tighter_rooms(view: View, status: QuotaStatus, record: Record, share: Share) -> list[Room]:
    cluster = view.cluster
    claims = _granted_claims(cluster)
    own = Budget(status.limits, status.summed, [record.account], status.parts)
    found = [*_rooms("holds", lambda: own, [*held(claims, Claim(""), own.guests)], claims)]
    for group in view.groups_of.get(record.account, ()):
        read = partial(budgets.group_budget, cluster, view.quotas, group.name, depth_for([group]))
        meters = _limited_by(group, [*record.limits.listed, *status.used])
        found += _rooms("group", partial(share, ("group", group.name), read), meters, claims, group.name)
    for node in usable_nodes(view, record):
        meters = [Meter(dimension, scope=capacity_of(node)) for dimension in (CORES, MEMORY)]
        found += _rooms(
            "node", partial(share, ("node", node), partial(budgets.capacity, cluster, node)), meters, claims
        )
    with suppress(QuotaError):  # the account's usage is unknown too, and that names the cause
        for node in Accountant(cluster, record).private_nodes():
            if (left := largest_new_disk(cluster, record, node)) is not None:
                found.append(Room("storage", Meter(DISK, record.pool, on_node(node)), left, tight=not left))
    used = add([status.summed, *(listed_load(cluster, each) for each in status.allocations.values())])
    return [room for room in found if (room.left or 0) < _own_room(record, room.meter, used.get(room.meter, 0))]


@once
def _granted_claims(cluster: Cluster) -> list[Claim]:
    return [hold.claim for hold in read_holds(cluster, hurried=True).live if hold.granted]


def _limited_by(group: Group, own: Collection[Meter]) -> list[Meter]:
    """List the group's meters. A limit for any storage or node is shown for those that the account has."""
    named = (meter for meter in (*group.limits.listed, *own) if ANY not in (meter.item, meter.scope.node))
    return [meter for meter in dict.fromkeys(named) if group.limits.of(meter) is not UNLIMITED]


def _rooms(
    cause: str, read: Callable[[], Budget | None], meters: list[Meter], claims: list[Claim], group: str | None = None
) -> Iterator[Room]:
    try:
        budget = read() if meters else None
    except QuotaError:  # its text may name other people and their guests
        yield from (Room(cause, meter, None, group=group) for meter in meters)
        return
    if budget:
        promised = held((claim for claim in claims if budget.covers(claim.account)), Claim(""), budget.guests)
        for meter in meters:
            taken = 0 if meter.scope == PER_GUEST else budget.used.get(meter, 0) + promised.get(meter, 0)
            if (limit := budget.limits.of(meter)) is not UNLIMITED:
                yield Room(cause, meter, max(limit - taken, 0), taken >= NEAR * limit, group)


def _own_room(record: Record, meter: Meter, used: int) -> float:
    """The most that its own limits would let it add there. A guest that only starts or moves adds to no total."""
    scopes = {meter.scope, TOTAL, *([on_node(meter.scope.node)] if meter.scope.node else [])}
    limits = (record.limits.of(meter._replace(scope=scope)) for scope in scopes)
    return min((limit - used for limit in limits if limit is not UNLIMITED), default=math.inf)
