# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Live accounting: what the guests in a user's pool are allocated."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ..._core.amounts import UNLIMITED, add, largest
from ..._core.dimensions import NET_RATE, guest_amounts, summed_amounts
from ..._core.errors import QuotaError
from ..._core.footprint import VolumeId
from ..._core.meters import Amounts, Meter
from ..._policy.model import Record
from ..api.client import ApiError
from ..api.cluster import Cluster
from ..api.guests import Guest
from ..api.listings import Volume
from ..api.observation import once
from .allocation import Allocation, each_volume_once

SAVED_RAM = re.compile(r"(?:^|/)vm-\d+-state-")


@dataclass(frozen=True)
class Depth:
    """What to read beyond the necessary. Each costs requests, and one more thing that can be out of order."""

    live_status: bool = False  # ask the nodes what runs, instead of the list that lags
    backups: bool = False
    every_storage: bool = False  # look for owned volumes on storages that neither record nor guests name


SHALLOW = Depth()


@dataclass(frozen=True)
class Usage:
    used: Amounts
    parts: Mapping[str, Amounts]  # by VMID; they add up to `used`
    allocations: Sequence[Allocation]


def _sized(name: VolumeId, volume: Volume) -> int:
    if volume.size is None:
        raise QuotaError(f"Storage {name.storage} gives no size for {name}")
    return volume.size


def _counted(volumes: Mapping[VolumeId, Volume]) -> dict[VolumeId, int]:
    """A snapshot's saved RAM is left out. That of a hibernated guest comes in through its `vmstate`."""
    return {
        name: _sized(name, volume)
        for name, volume in volumes.items()
        if volume.of_a_guest and not SAVED_RAM.search(name.name)
    }


class Accountant:
    """Accounts for one record, or, without one, for guests that no limit binds."""

    def __init__(self, cluster: Cluster, record: Record | None, depth: Depth = SHALLOW) -> None:
        self.cluster = cluster
        self.record = record
        self.depth = depth
        self._net_rate = record.limits.of(Meter(NET_RATE)) if record else UNLIMITED

    @property
    def private(self) -> str | None:
        return self.record.private_storage if self.record else None

    @property
    def members(self) -> list[int]:
        return self.cluster.members(self.record.pool) if self.record else []

    def usage(self) -> Usage:
        guests = [guest for vmid in self.members if (guest := self.cluster.guest(vmid))]
        allocations = [*map(self.allocation, guests), *self._private_volumes()]
        parts: dict[str, Amounts] = {}
        for allocation in each_volume_once(allocations):
            key = str(allocation.vmid)
            parts[key] = add([parts.get(key, {}), self.summed(allocation)])
        return Usage(add(parts.values()), parts, [allocation for allocation in allocations if allocation.guest])

    def summed(self, allocation: Allocation) -> Amounts:
        footprints = allocation.footprints(self.cluster, self._net_rate)
        return largest(summed_amounts(footprint, allocation.node, allocation.running) for footprint in footprints)

    def per_guest(self, allocation: Allocation) -> Amounts:
        return largest(map(guest_amounts, allocation.footprints(self.cluster, self._net_rate)))

    def allocation(self, guest: Guest) -> Allocation:
        self.cluster.permissions.require({f"/vms/{guest.vmid}": ["VM.Config.Disk"]}, f"see guest {guest.vmid}'s disks")
        volumes = self.owned(guest.vmid, guest.node, self._storages_of(guest))
        for drive in guest.drives:
            if drive.volume and (size := self.size(drive.volume, guest.node, drive.claimed_size)) is not None:
                volumes[drive.volume] = size
        if self.depth.live_status:
            running = guest.vmid in self.cluster.running_of_type(guest.node, guest.type)
        else:
            running = self.cluster.listed[guest.vmid].status in ("running", "paused")
        backups = self._backups(guest.vmid) if self.depth.backups else 0
        return Allocation(guest.vmid, guest.node, guest, volumes, running, backups)

    def size(self, name: VolumeId, node: str, claimed: int | None = None) -> int | None:
        """The storage's word counts. The config's serves only for a volume that the storage does not list."""
        volume = self.cluster.volumes(name.storage, node).get(name)
        return claimed if volume is None else _sized(name, volume)

    def owned(self, vmid: int, node: str, storages: Collection[str]) -> dict[VolumeId, int]:
        """The volumes that are named for a guest, whether or not its config refers to them."""
        volumes: dict[VolumeId, int] = {}
        for storage in storages:
            volumes |= _counted(self.cluster.owned(storage, node).get(vmid, {}))
        for storage in self._other_storages(node):
            with contextlib.suppress(QuotaError):  # one that nobody named must not hide everyone's usage
                volumes |= _counted(self.cluster.owned(storage, node).get(vmid, {}))
        return volumes

    def granted_storages(self, node: str) -> list[str]:
        named = self.record.storages if self.record else ()
        return [name for name in named if name in self.cluster.storages and self.cluster.storages[name].on(node)]

    def _storages_of(self, guest: Guest) -> list[str]:
        referenced = (drive.volume.storage for drive in guest.drives if drive.volume)
        return list(dict.fromkeys([*referenced, *self.granted_storages(guest.node)]))

    def _other_storages(self, node: str) -> Sequence[str]:
        return _common_storages(self.cluster, node) if self.depth.every_storage else []

    def private_nodes(self) -> list[str]:
        """Where the private storage works. What it holds elsewhere is left to its ZFS quota, as on an offline node.

        Where the user has a guest, or asks for one, `allocation` fails all the same.
        """
        name = self.private
        return [node for node in _online_with(self.cluster, name) if self._works(name, node)] if name else []

    def _works(self, storage: str, node: str) -> bool:
        """Only Proxmox's word that the dataset or its ZFS pool is absent will do. A time-out says nothing."""
        try:
            self.cluster.volumes(storage, node)
        except ApiError as error:
            if error.missing or "could not activate storage" in error.reason:
                return False
            raise
        return True

    def _private_volumes(self) -> Iterable[Allocation]:
        for node in self.private_nodes():
            for owner, volumes in self.cluster.owned(str(self.private), node).items():
                yield Allocation(owner, node, volumes=_counted(volumes))

    def _backups(self, vmid: int) -> int:
        places = _backup_places(self.cluster)
        self.cluster.permissions.require({f"/vms/{vmid}": ["VM.Backup"]}, f"count the backups of guest {vmid}")
        listings = (self.cluster.owned(storage, node).get(vmid, {}) for storage, node in places)
        return len({name for volumes in listings for name, volume in volumes.items() if volume.content == "backup"})

    def places(self) -> Iterable[tuple[str, str]]:
        """The listings, as (storage, node), that `usage` will ask for."""
        for vmid in self.members:
            if guest := self.cluster.guest(vmid):
                for storage in [*self._storages_of(guest), *self._other_storages(guest.node)]:
                    yield storage, guest.node
        if self.private:
            yield from ((self.private, node) for node in _online_with(self.cluster, self.private))


def prefetch(cluster: Cluster, accountants: Collection[Accountant]) -> None:
    """Read side by side what these accountants need: first the guests, then the storages that those name."""
    cluster.prefetch([partial(cluster.guest, vmid) for accountant in accountants for vmid in accountant.members])
    places = {}
    for accountant in accountants:
        with contextlib.suppress(QuotaError):  # raised again, for this user alone, by `usage`
            places.update({cluster.place(*place): place for place in accountant.places()})
    cluster.prefetch([partial(cluster.volumes, *place) for place in places.values()])


@once
def _common_storages(cluster: Cluster, node: str) -> list[str]:
    """A storage that is named after a pool is private, and counted whole there."""
    return [
        name
        for name, storage in cluster.storages.items()
        if storage.holds_guests and storage.on(node) and name not in cluster.comments
    ]


def _online_with(cluster: Cluster, storage: str) -> list[str]:
    found = cluster.storages.get(storage)
    return [name for name, node in cluster.nodes.items() if found and node.online and found.on(name)]


@once
def _backup_places(cluster: Cluster) -> list[tuple[str, str]]:
    storages = [name for name, storage in cluster.storages.items() if "backup" in storage.content]
    # Without this privilege the listing is a 200 with the backups left out.
    needs = {f"/storage/{name}": ["Datastore.AllocateSpace"] for name in storages}
    cluster.permissions.require(needs, "count backups")
    return [(name, node) for name in storages for node in _online_with(cluster, name)]
