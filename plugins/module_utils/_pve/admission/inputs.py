# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Read all that the verdict depends on, so that deciding needs no I/O."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date

from ..._core.amounts import UNLIMITED, add, excess
from ..._core.dimensions import BACKUPS, MEDIA, SNAPSHOTS
from ..._core.errors import QuotaError, UnknownUsageError
from ..._core.rule import Budget
from ..._core.verdict import Violation
from ..accounting import budgets
from ..accounting.usage import Depth
from ..api.cluster import Cluster
from ..pricing.price import Price
from ..store.holds import Hold, Purpose
from ..store.maintenance import in_maintenance
from .closed_nodes import uncountable_backups
from .devices import devices_in_use
from .payer import Payer
from .priced import Priced
from .private_space import out_of_space
from .rounds import Round, StoredHolds
from .vmids import usable_vmids


@dataclass(frozen=True)
class DecisionInputs(Priced):
    """A priced question, and the facts that it is judged by."""

    holds: StoredHolds  # all but its own
    own: Budget | None  # None when nothing grows, and for an admin
    shared: Sequence[Budget]  # of groups, and the capacity of nodes
    out_of_space: Sequence[Violation]  # on the private storage
    today: date | None  # read only for a record that expires
    free_vmid: int | None  # the first in the payer's range, if a new guest is outside that
    closed_nodes: Collection[str]  # those in maintenance
    obstacles: Sequence[Violation]  # reasons to deny that no hold bears on

    @property
    def budgets(self) -> list[Budget]:
        return [self.own, *self.shared] if self.own else list(self.shared)

    def beside(self, admitted: Sequence[Hold]) -> DecisionInputs:
        """Add the holds of those that were admitted before it on the same reading."""
        return replace(self, holds=replace(self.holds, live=[*self.holds.live, *admitted]))


def _free_vmid(round_: Round, payer: Payer, price: Price) -> int | None:
    if payer.vmids is None or all(vmid and vmid in payer.vmids for vmid in price.new_vmids):
        return None
    return next(usable_vmids(round_, payer.account, payer.vmids), None)


def read_inputs(round_: Round, priced: Priced) -> DecisionInputs:
    cluster, payer, price = round_.cluster, priced.payer, priced.price
    record, growth = payer.record, price.growth
    own, shared = _read_budgets(cluster, priced) if growth else (None, [])
    inputs = DecisionInputs(
        **vars(priced),
        holds=round_.holds,
        own=own,
        shared=shared,
        out_of_space=list(out_of_space(cluster, record, price, own)) if record else (),
        today=cluster.today if growth and record and record.expires else None,
        free_vmid=_free_vmid(round_, payer, price),
        closed_nodes=in_maintenance(cluster).keys(),
        obstacles=[*devices_in_use(cluster, payer, price), *uncountable_backups(cluster, payer, price)],
    )
    _fail_on_damaged_holds(inputs)
    return inputs


def _read_budgets(cluster: Cluster, priced: Priced) -> tuple[Budget | None, list[Budget]]:
    payer, price, growth = priced.payer, priced.price, priced.price.growth
    depth = Depth(
        live_status=payer.limits_running,
        backups=price.grows(BACKUPS),
        media=price.grows(MEDIA),
        snapshots=price.grows(SNAPSHOTS),
    )
    own = None
    if payer.record and payer.record.limits.bind(growth):
        own = budgets.own_budget(cluster, payer.quotas, payer.account, depth)
    elif payer.record and priced.question.purpose is not Purpose.CALL:
        with contextlib.suppress(QuotaError):  # the result shows usage, but this verdict does not depend on it
            own = budgets.own_budget(cluster, payer.quotas, payer.account, depth)
    groups = [
        budgets.group_budget(cluster, payer.quotas, group.name, replace(depth, only=bound))
        for group in payer.groups
        if (bound := frozenset(meter for meter in growth if group.limits.of(meter) is not UNLIMITED))
    ]
    capacities = filter(None, (budgets.capacity(cluster, node) for node in price.loaded_nodes))
    return own, [*(_with_transfers(budget, price) for budget in groups), *capacities]


def _with_transfers(budget: Budget, price: Price) -> Budget:
    """Credit a guest that moves between two members of a group, as it is in the budget already."""
    moving = (
        (guest.growth, budget.guests.get(str(key), {})) for key, guest in price.guests.items() if guest.transferred
    )
    return replace(budget, included=add(excess(growth, excess(growth, counted)) for growth, counted in moving))


def _fail_on_damaged_holds(inputs: DecisionInputs) -> None:
    for pool, account in inputs.holds.damaged.items():
        if any(account is None or budget.covers(account) for budget in inputs.budgets):
            raise UnknownUsageError(
                f"{inputs.payer.account}: the hold in pool {pool} is damaged or from a newer release, so it is not "
                "known what is held. Delete that pool once its pipeline is over"
            )
