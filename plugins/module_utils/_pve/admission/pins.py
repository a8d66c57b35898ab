# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rules that are no sum against a limit: pins, expiry, and guests without a bound."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice

from ..._core.dimensions import DISK
from ..._core.meters import Limits, Meter
from ..._core.scopes import PER_GUEST, RUNNING, on_node
from ..._core.verdict import Violation
from ..._policy.model import Record
from ..accounting.allocation import Allocation
from ..api.cluster import Cluster
from ..pricing.price import Price


def expired(record: Record, now: float) -> bool:
    return record.expires is not None and datetime.fromtimestamp(now, UTC).date() > record.expires


def free_vmids(cluster: Cluster, within: range, claimed: Collection[int], most: int = 1) -> list[int]:
    return list(islice((vmid for vmid in within if vmid not in cluster.listed and vmid not in claimed), most))


def _outside(record: Record, nodes: Iterable[str], storages: Iterable[str], bridges: Iterable[str]) -> list[Violation]:
    pins = record.pins
    return [
        Violation(
            dimension=f"allowed-{noun}s",
            message=f"{record.account}: {noun} {name} is not allowed: "
            f"allowed-{noun}s has {', '.join(allowed) or 'none'}",
        )
        for noun, used, allowed in (
            ("node", nodes, pins.nodes),
            ("storage", storages, pins.storages),
            ("bridge", bridges, pins.bridges),
        )
        if allowed is not None
        for name in sorted(set(used) - set(allowed) - {record.private_storage if noun == "storage" else None})
    ]


def _outside_range(record: Record, vmid: int | None, fix: str = "") -> Iterator[Violation]:
    vmids = record.pins.vmids
    if vmids is not None and (vmid is None or vmid not in vmids):
        problem = f"VMID {vmid} is outside" if vmid else "the request names no VMID, and must name one in"
        message = f"{record.account}: {problem} the vmid-range {vmids[0]} to {vmids[-1]}{fix}"
        yield Violation(dimension="vmid-range", message=message)


def outside_pins_of(record: Record, allocation: Allocation) -> Iterator[Violation]:
    """Where an existing guest is outside the pins."""
    yield from _outside(record, [allocation.node], (name.storage for name in allocation.volumes), allocation.bridges)
    yield from _outside_range(record, allocation.vmid)


def broken_pins(cluster: Cluster, record: Record, price: Price, claimed: Collection[int]) -> Iterator[Violation]:
    """Only what the request adds is judged, so a guest that is already outside a pin can shrink or move in."""
    grown = [*price.growth, *(meter for _now, growth in price.per_guest for meter in growth)]
    nodes = [meter.scope.node for meter in price.growth if meter.scope.node]
    storages = [meter.item for meter in grown if meter.dimension is DISK and meter.item]
    bridges = [bridge for before, after in price.changes for bridge in after.bridges - before.bridges]
    yield from _outside(record, nodes, storages, bridges)
    for before, after in price.changes:
        if after.guest and not before.guest and record.pins.vmids:
            free = free_vmids(cluster, record.pins.vmids, claimed)
            yield from _outside_range(record, after.vmid, f"; {free[0]} is free" if free else "; none is free")
    if price.growth and record.expires and expired(record, cluster.now):
        message = f"{record.account}: the record expired after {record.expires}, so nothing may grow. Extend `expires`"
        yield Violation(dimension="expires", message=message)


def bounded_by(limits: Iterable[Limits], meter: Meter, node: str) -> bool:
    """Whether a limit in any scope binds what a guest on this node takes of the meter."""
    scopes = (meter.scope, on_node(node), PER_GUEST, RUNNING)
    return any(each.bind({meter._replace(scope=scope): 1 for scope in scopes}) for each in limits)


def without_bound(user: str, price: Price, limits: Collection[Limits]) -> Iterator[Violation]:
    for before, after in price.changes:
        for meter, what, fix in sorted(set(after.unbounded()) - set(before.unbounded()), key=str):
            if bounded_by(limits, meter, after.node):
                message = f"{user}: {what}, so nothing would bound its {meter.dimension.name}: {fix}"
                yield Violation(dimension=meter.name, message=message)
