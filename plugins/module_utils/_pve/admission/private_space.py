# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The free space of a private storage, so that a clear denial comes before ZFS's refusal or a hang on Ceph."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ..._core.amounts import MIB, UNLIMITED
from ..._core.dimensions import DISK
from ..._core.footprint import VolumeId
from ..._core.meters import Meter
from ..._core.rule import Budget
from ..._core.scopes import on_node
from ..._core.verdict import Violation, number
from ..._policy.model import Record
from ..accounting.allocation import Allocation
from ..accounting.usage import Accountant
from ..api.cluster import Cluster
from ..api.guests import LXC
from ..api.listings import StorageSpace
from ..api.private_storage import hard_cap, system_of
from ..pricing.price import GuestPrice, Price

# What a thick zvol with 16k blocks reserves on a single disk or a mirror. Raidz takes more: ZFS has the last word.
_RESERVED_PER_BYTE = 1.016
_RESERVED_PER_VOLUME = 3 * MIB


class PrivateSpace(NamedTuple):
    storage: str
    node: str
    space: StorageSpace | None  # None: the storage is not on that node
    needed: int = 0  # what the request's thick disks reserve
    shared: bool = False


def read_private_space(cluster: Cluster, record: Record, price: Price, own: Budget | None) -> list[PrivateSpace]:
    """Read the space on each node where the request grows the private storage, unless the limit denies that."""
    name = record.private_storage
    if name is None or not any(meter.dimension is DISK and meter.item == name for meter in price.growth):
        return []
    meter = Meter(DISK, name)
    limit, more = record.limits.of(meter), price.growth.get(meter, 0)
    if own and limit is not UNLIMITED and more and own.used.get(meter, 0) + more > limit:
        return []
    storage = cluster.storage(name)
    system = system_of(storage.type)
    thick = system is not None and system.can_reserve and not storage.sparse
    found = []
    for node in _destinations(cluster, record, price):
        if not storage.on(node):
            found.append(PrivateSpace(name, node, None))
            continue
        if system and system.shared:
            # It is the same from every node, and a guest that only migrates writes nothing to it.
            if more and not any(each.space for each in found):
                found.append(PrivateSpace(name, node, _within_cap(cluster.space(name, node), record), shared=True))
            continue
        replicas = _replicas(cluster, price, name, node)
        if not replicas or any(_on(state, name, node, replicas) for _before, state in price.steps):
            needed = _reservation(price, meter, node, replicas) if thick else 0
            found.append(PrivateSpace(name, node, cluster.space(name, node), needed))
    return found


def out_of_space(account: str, found: Iterable[PrivateSpace]) -> Iterator[Violation]:
    for storage, node, space, needed, shared in found:
        meter = Meter(DISK, storage)
        if space is None:
            message = f"{account}: the private storage {storage} is not on node {node}: use another node"
            yield Violation(dimension=meter.name, scope=str(on_node(node)), message=message)
        elif shared and space.free <= 0:
            yield _pool_full(account, meter, space)
        elif needed > space.free or space.free == 0:
            yield _too_full(account, meter, node, space, needed)


def largest_new_disk(cluster: Cluster, record: Record, node: str) -> int | None:
    """What the free space lets a VM's new disk on the private storage be. None if it sets no bound."""
    storage, space = cluster.storage(record.pool), cluster.space(record.pool, node)
    system = system_of(storage.type)
    if system and system.can_reserve and not storage.sparse:
        return max(int((space.free - _RESERVED_PER_VOLUME) / _RESERVED_PER_BYTE), 0)
    return None if (_within_cap(space, record) if system and system.shared else space).free > 0 else 0


def _within_cap(space: StorageSpace, record: Record) -> StorageSpace:
    """Apply a Ceph pool's quota, which Proxmox leaves out of its size. Past the quota, `free` is negative."""
    limit = record.limits.of(Meter(DISK, record.pool))
    total = space.total if limit is UNLIMITED else min(space.total, hard_cap(limit, record.headroom_percent))
    return StorageSpace(total, total - (space.total - space.free))


def _destinations(cluster: Cluster, record: Record, price: Price) -> list[str]:
    """List the nodes to check. Plain resources that name no node fit if they fit on any."""
    grown = {meter.scope.node for meter in price.growth if meter.dimension is DISK and meter.item == record.pool}
    if named := sorted(grown - {""}):
        return named
    working = Accountant(cluster, record).private_nodes()
    return sorted(working, key=lambda node: cluster.space(record.pool, node).free)[-1:]


def _replicas(cluster: Cluster, price: Price, storage: str, node: str) -> set[VolumeId]:
    """The volumes that a migration finds on its target already, where they need no more room."""
    arriving = [_on(state, storage, node) for before, state in price.steps if before.node != node]
    there = cluster.volumes(storage, node) if any(arriving) else {}
    return {name for sizes in arriving for name, size in sizes.items() if name in there and there[name].size == size}


def _reservation(price: Price, meter: Meter, node: str, replicas: Collection[VolumeId]) -> int:
    """How much more ZFS will reserve. Proxmox frees the disks that a request replaces before it makes new ones."""

    def zvols(allocation: Allocation) -> list[int]:
        """List the sizes of its zvols. A container's subvolume reserves nothing."""
        volumes = _on(allocation, meter.item, node, replicas) if allocation.kind != LXC else {}
        return [size for name, size in volumes.items() if "subvol-" not in name.name]

    def of(guest: GuestPrice) -> int:
        if guest.before is None:
            return _reserved([guest.growth[meter]])
        before, *states = (_reserved(zvols(each)) for each in (guest.before, *guest.states))
        return max([before, *states]) - before

    return sum(map(of, price.guests.values()))


def _on(allocation: Allocation, storage: str, node: str, but: Collection[VolumeId] = ()) -> dict[VolumeId, int]:
    volumes = allocation.volumes if allocation.node == node else {}
    return {name: size for name, size in volumes.items() if name.storage == storage and name not in but}


def _reserved(sizes: Iterable[int]) -> int:
    return sum(math.ceil(size * _RESERVED_PER_BYTE) + _RESERVED_PER_VOLUME for size in sizes)


def _pool_full(account: str, meter: Meter, space: StorageSpace) -> Violation:
    stored = space.total - space.free
    return Violation(
        dimension=meter.name,
        scope="storage",
        limit=DISK.figure(space.total),
        used=DISK.figure(stored),
        held=0,
        requested=0,
        message=f"{account}: the Ceph pool {meter.item} is full, with {number(meter, stored)} GiB stored and room for "
        f"{number(meter, space.total)}, so a new disk would hang. Have `private-disk-gib` or `headroom-percent` "
        "raised, and then remove snapshots",
    )


def _too_full(account: str, meter: Meter, node: str, space: StorageSpace, needed: int) -> Violation:
    short = f", and the thick disks reserve {number(meter, needed)} GiB with ZFS's overhead" if needed else ""
    return Violation(
        dimension=meter.name,
        scope=f"storage:{node}",
        limit=DISK.figure(space.total),
        used=DISK.figure(space.total - space.free),
        held=0,
        requested=DISK.figure(needed),
        message=f"{account}: storage {meter.item} on node {node} has {number(meter, space.free)} GiB free{short}. "
        "Ask for less, remove snapshots, or raise `headroom-percent` under `private-storage`",
    )
