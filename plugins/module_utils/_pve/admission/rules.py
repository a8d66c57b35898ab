# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rules that are no sum against a limit: nothing without a bound, outside a pin, or after the record's expiry."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from datetime import date

from ..._core.dimensions import BACKUPS, DISK
from ..._core.meters import Limits, Meter
from ..._core.scopes import CAPACITY, NODE, PER_GUEST, RUNNING, on_node
from ..._core.verdict import Violation
from ..._policy.model import Record
from ..pricing.price import Price
from .inputs import DecisionInputs
from .pins import networks_of, outside_pins, outside_range


def broken_rules(inputs: DecisionInputs) -> Iterator[Violation]:
    """Yield what is wrong with a request, whatever else is in use or held."""
    record, price = inputs.payer.record, inputs.price
    if record is None:
        return
    # A guest that passes through several states can break a rule in each of them.
    yield from dict.fromkeys(_without_bound(record.account, price, inputs.payer.limits.values()))
    yield from _broken_pins(record, price)
    hint = f"; {inputs.free_vmid} is free" if inputs.free_vmid else "; none is free"
    for vmid in price.new_vmids:
        yield from outside_range(record.account, inputs.payer.vmids, vmid, hint)
    if inputs.today and record.expires and inputs.today > record.expires:
        yield from _after_expiry(record, price, inputs.today, inputs.payer.by_manager)


def may_grow_in_grace(meter: Meter) -> bool:
    """During the days of grace a guest can still be started and backed up, so that its owner can fetch their files."""
    return meter.scope == RUNNING or meter.scope.is_a(CAPACITY) or meter.dimension is BACKUPS


def _after_expiry(record: Record, price: Price, today: date, by_manager: bool) -> Iterator[Violation]:
    """Deny growth on an expired record. A manager can always do what the days of grace allow, to mark the work."""
    in_grace = record.lasts_through(today)
    if not ((in_grace or by_manager) and all(map(may_grow_in_grace, price.growth))):
        more = f". Until {record.last_day} guests can be started and backed up" if in_grace else " or be started"
        message = (
            f"{record.account}: the record expired after {record.expires}, so nothing may grow{more}. Extend `expires`"
        )
        yield Violation(dimension="expires", message=message)


def _broken_pins(record: Record, price: Price) -> Iterator[Violation]:
    """Judge only what the request adds, so a guest that is already outside a pin can start, shrink or move in."""
    grown = [meter for guest in price.guests.values() for meter in guest.growth]
    nodes = [meter.scope.node for meter in grown if meter.scope.is_a(NODE)]
    storages = [meter.item for meter in grown if meter.dimension is DISK and meter.item]
    added = (each for before, after in price.steps for each in networks_of(after.guest) - networks_of(before.guest))
    return outside_pins(record, nodes, storages, added)


def bounded_by(limits: Iterable[Limits], meter: Meter, node: str) -> bool:
    """Whether a limit in any scope binds what a guest on this node takes of the meter."""
    scopes = (meter.scope, on_node(node), PER_GUEST, RUNNING)
    return any(each.bind({meter._replace(scope=scope): 1 for scope in scopes}) for each in limits)


def _without_bound(user: str, price: Price, limits: Collection[Limits]) -> Iterator[Violation]:
    for before, after in price.steps:
        for meter, what, fix in sorted(set(after.unbounded()) - set(before.unbounded()), key=str):
            if bounded_by(limits, meter, after.node):
                message = f"{user}: {what}, so nothing would bound its {meter.dimension.name}: {fix}"
                yield Violation(dimension=meter.name, message=message)
