# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The free space of a private storage, so that a clear denial comes before ZFS's refusal."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from ..._core.amounts import MIB
from ..._core.dimensions import DISK
from ..._core.meters import Meter
from ..._core.scopes import on_node
from ..._core.verdict import Violation, number
from ..._policy.model import Record
from ..accounting.allocation import Allocation
from ..accounting.usage import Accountant
from ..api.cluster import Cluster
from ..api.guests import LXC
from ..api.listings import Space
from ..pricing.price import Price

# What a thick zvol with 16k blocks reserves on a single disk or a mirror. Raidz takes more: ZFS has the last word.
_RESERVED_PER_BYTE = 1.016
_RESERVED_PER_VOLUME = 3 * MIB


def out_of_space(cluster: Cluster, record: Record, price: Price) -> Iterator[Violation]:
    name = record.private_storage
    if name is None or not any(meter.dimension is DISK and meter.item == name for meter in price.growth):
        return
    storage, meter = cluster.storage(name), Meter(DISK, name)
    thick = storage.type == "zfspool" and not storage.sparse
    for node in _destinations(cluster, record, price):
        if not storage.on(node):
            message = f"{record.account}: the private storage {name} is not on node {node}: use another node"
            yield Violation(dimension=meter.name, scope=str(on_node(node)), message=message)
            continue
        needed = _reservation(price, meter, node) if thick else 0
        space = cluster.space(name, node)
        if needed > space.free or space.free == 0:
            yield _too_full(record.account, meter, node, space, needed)


def _destinations(cluster: Cluster, record: Record, price: Price) -> list[str]:
    """Plain resources that name no node fit if they fit on any."""
    if named := sorted({after.node for _before, after in price.changes} or price.nodes):
        return named
    working = Accountant(cluster, record).private_nodes()
    return sorted(working, key=lambda node: cluster.space(record.pool, node).free)[-1:]


def _reservation(price: Price, meter: Meter, node: str) -> int:
    """How much more ZFS will reserve. Proxmox frees the disks that a request replaces before it makes new ones."""
    if not price.changes:
        return _reserved([price.growth[meter]])
    before, after = (_zvols(allocations, meter.item, node) for allocations in zip(*price.changes, strict=True))
    return max(_reserved(after) - _reserved(before), 0)


def _zvols(allocations: Iterable[Allocation], storage: str, node: str) -> Iterator[int]:
    """A container's subvolume reserves nothing."""
    for allocation in allocations:
        if allocation.node == node and allocation.kind != LXC:
            volumes = allocation.volumes.items()
            yield from (size for name, size in volumes if name.storage == storage and "subvol-" not in name.name)


def _reserved(sizes: Iterable[int]) -> int:
    return sum(math.ceil(size * _RESERVED_PER_BYTE) + _RESERVED_PER_VOLUME for size in sizes)


def _too_full(user: str, meter: Meter, node: str, space: Space, needed: int) -> Violation:
    short = f", and the thick disks reserve {number(meter, needed)} GiB with ZFS's overhead" if needed else ""
    return Violation(
        dimension=meter.name,
        scope=f"storage:{node}",
        limit=DISK.figure(space.total),
        used=DISK.figure(space.total - space.free),
        held=0,
        requested=DISK.figure(needed),
        message=f"{user}: storage {meter.item} on node {node} has {number(meter, space.free)} GiB free{short}. "
        "Ask for less, remove snapshots, or raise `headroom-percent` under `private-storage`",
    )
