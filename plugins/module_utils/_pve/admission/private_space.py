# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The free space of a private storage, so that a clear denial comes before ZFS's refusal or a hang on Ceph."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator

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
from ..api.listings import Storage, StorageSpace
from ..api.private_storage import hard_cap, system_of
from ..pricing.price import GuestPrice, Price

# What a thick zvol with 16k blocks reserves on a single disk or a mirror. Raidz takes more: ZFS has the last word.
_RESERVED_PER_BYTE = 1.016
_RESERVED_PER_VOLUME = 3 * MIB


def out_of_space(cluster: Cluster, record: Record, price: Price, own: Budget | None) -> Iterator[Violation]:
    """Check the space on each node where the request grows the private storage, unless the limit denies that."""
    name = record.private_storage
    if name is None or not any(meter.dimension is DISK and meter.item == name for meter in price.growth):
        return
    meter = Meter(DISK, name)
    limit, more = record.limits.of(meter), price.growth.get(meter, 0)
    if own and limit is not UNLIMITED and more and own.used.get(meter, 0) + more > limit:
        return
    storage, nodes = cluster.storage(name), _destinations(cluster, record, price)
    for node in nodes:
        if not storage.on(node):
            message = f"{record.account}: the private storage {name} is not on node {node}: use another node"
            yield Violation(dimension=meter.name, scope=str(on_node(node)), message=message)
        elif not _is_one_pool(storage):
            yield from _dataset_full(cluster, record, price, node)
        # A Ceph pool is the same from every node, and a guest that only migrates writes nothing to it.
        elif more and node == next(filter(storage.on, nodes)):
            yield from _pool_full(record, _within_cap(cluster.space(name, node), record))


def largest_new_disk(cluster: Cluster, record: Record, node: str) -> int | None:
    """What the free space lets a VM's new disk on the private storage be. None if it sets no bound."""
    storage, space = cluster.storage(record.pool), cluster.space(record.pool, node)
    if _is_thick(storage):
        return max(int((space.free - _RESERVED_PER_VOLUME) / _RESERVED_PER_BYTE), 0)
    return None if (_within_cap(space, record) if _is_one_pool(storage) else space).free > 0 else 0


def _is_one_pool(storage: Storage) -> bool:
    """Whether it is one pool for the whole cluster, as on Ceph, and not a dataset on each node."""
    system = system_of(storage.type)
    return system is not None and system.shared


def _is_thick(storage: Storage) -> bool:
    """Whether a new disk there reserves its whole size."""
    system = system_of(storage.type)
    return system is not None and system.can_reserve and not storage.sparse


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


def _pool_full(record: Record, space: StorageSpace) -> Iterator[Violation]:
    meter, stored = Meter(DISK, record.pool), space.total - space.free
    if space.free <= 0:
        message = (
            f"{record.account}: the Ceph pool {record.pool} is full, with {number(meter, stored)} GiB stored and room "
            f"for {number(meter, space.total)}, so a new disk would hang. Have `private-disk-gib` or "
            "`headroom-percent` raised, and then remove snapshots"
        )
        yield Violation.on(meter, "storage", message, limit=space.total, used=stored, held=0, requested=0)


def _dataset_full(cluster: Cluster, record: Record, price: Price, node: str) -> Iterator[Violation]:
    name, meter = record.pool, Meter(DISK, record.pool)
    replicas = _replicas(cluster, price, name, node)
    if replicas and not any(_on(state, name, node, replicas) for _before, state in price.steps):
        return
    needed = _reservation(price, meter, node, replicas) if _is_thick(cluster.storage(name)) else 0
    space = cluster.space(name, node)
    if needed > space.free or space.free == 0:
        short = f", and the thick disks reserve {number(meter, needed)} GiB with ZFS's overhead" if needed else ""
        message = (
            f"{record.account}: storage {name} on node {node} has {number(meter, space.free)} GiB free{short}. "
            "Ask for less, remove snapshots, or raise `headroom-percent` under `private-storage`"
        )
        used = space.total - space.free
        yield Violation.on(meter, f"storage:{node}", message, limit=space.total, used=used, held=0, requested=needed)
