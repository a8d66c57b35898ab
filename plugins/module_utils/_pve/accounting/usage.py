# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Live accounting: what the guests in a user's pool are allocated."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..._core.amounts import UNLIMITED, largest
from ..._core.dimensions import DISK, INSTANCES, NET_RATE, SNAPSHOTS, guest_amounts, summed_amounts
from ..._core.errors import QuotaError
from ..._core.footprint import Footprint, VolumeId
from ..._core.meters import Amounts, Limits, Meter
from ..._core.scopes import PER_GUEST, RUNNING, TOTAL, on_node
from ..._policy.model import Record
from ..api import volumes
from ..api.client import ApiError
from ..api.cluster import Cluster
from ..api.guests import QEMU, Guest, is_pending
from ..api.observation import once
from ..api.running import is_stopped, runs
from ..api.volumes import Listing
from . import backups, retired, snapshots
from .allocation import Allocation
from .maintenance import published
from .sizes import counted, size_of


@dataclass(frozen=True)
class Depth:
    """What to read beyond the necessary. Each costs requests, and one more thing that can be out of order."""

    live_status: bool = False  # ask the nodes what runs, instead of the list that lags
    backups: bool = False
    every_storage: bool = False  # look for owned volumes on storages that neither record nor guests name
    every_guest: bool = False  # the whole cluster is being read, so a file storage with few images is listed once
    snapshots: bool = True  # count them, if a limit binds them
    leftovers: bool = True  # look for volumes that are named for a new guest's VMID
    media: bool = False  # the files on the private media storage
    only: frozenset[Meter] | None = None  # read no more than these meters need; all others may then be too low

    @property
    def volumes(self) -> bool:
        return self.only is None or any(meter.dimension is DISK for meter in self.only)


@dataclass
class Accountant:
    """Accounts for one record, or, without one, for guests that no limit binds."""

    cluster: Cluster
    record: Record | None
    depth: Depth = Depth()
    shared: Sequence[Limits] = ()  # the limits of the groups that the account is in

    def __post_init__(self) -> None:
        self._limits = [self.record.limits, *self.shared] if self.record else []
        self._net_rates: dict[str, int] = {}

    @property
    def counts_snapshots(self) -> bool:
        meters = {Meter(SNAPSHOTS): 1, Meter(SNAPSHOTS, scope=PER_GUEST): 1}
        return self.depth.snapshots and any(limits.bind(meters) for limits in self._limits)

    @property
    def private(self) -> str | None:
        return self.record.private_storage if self.record else None

    @property
    def members(self) -> list[int]:
        return self.cluster.members(self.record.pool) if self.record else []

    @property
    def online_members(self) -> list[int]:
        return [vmid for vmid in self.members if self.cluster.listed[vmid].node in self.cluster.online_nodes]

    def allocations(self) -> list[Allocation]:
        """Read all that the account pays for, but its private media. Several of these can have the same volume."""
        return [*filter(None, map(self._member, self.members)), *self._private_volumes(), *self._retired()]

    def _member(self, vmid: int) -> Allocation | None:
        if stored := published(self.cluster, vmid):
            return replace(stored, backups=self._backups(vmid))
        if not self.needs_config(vmid):
            listed = self.cluster.listed[vmid]
            return Allocation(vmid, listed.node, Guest(vmid, QEMU, listed.node, {}, {}))
        guest = self.cluster.guest(vmid)
        return self.allocation(guest) if guest else None

    def needs_config(self, vmid: int) -> bool:
        """Whether its config must be read: not to count guests, nor for a stopped guest's share of what runs."""
        if self.depth.only is None:
            return True
        scopes = {meter.scope for meter in self.depth.only - {Meter(INSTANCES)}}
        if scopes == {RUNNING}:
            with contextlib.suppress(QuotaError):  # reading its config names the cause
                return not is_stopped(self.cluster, self.cluster.listed[vmid])
        return bool(scopes)

    def _retired(self) -> Iterator[Allocation]:
        """The backups of the account's deleted guests."""
        for vmid in retired.vmids_of(self.cluster, self.record.account) if self.record and self.depth.backups else ():
            yield Allocation(vmid, node="", backups=self._backups(vmid))

    def _backups(self, vmid: int) -> int:
        return backups.count(self.cluster, vmid) if self.depth.backups else 0

    def summed(self, allocation: Allocation) -> Amounts:
        footprints = self._footprints(allocation)
        return largest(summed_amounts(footprint, allocation.node, allocation.running) for footprint in footprints)

    def per_guest(self, allocation: Allocation) -> Amounts:
        return largest(map(guest_amounts, self._footprints(allocation)))

    def _footprints(self, allocation: Allocation) -> list[Footprint]:
        if allocation.node not in self._net_rates:
            self._net_rates[allocation.node] = _unbounded_rate(self._limits, allocation.node)
        return allocation.footprints(self.cluster, self._net_rates[allocation.node])

    def allocation(self, guest: Guest) -> Allocation:
        cluster, sizes = self.cluster, self._volumes_of(guest) if self.depth.volumes else {}
        if self.depth.live_status:
            running = runs(cluster, guest)
        else:
            listed = cluster.listed[guest.vmid]
            running = listed.status in ("running", "paused") or listed.started_by_ha
        return replace(
            Allocation(guest.vmid, guest.node, guest, sizes, running, self._backups(guest.vmid)),
            snapshots=snapshots.count(guest.type, snapshots.names_of(cluster, guest)) if self.counts_snapshots else 0,
            snapshot_volumes=snapshots.chained_volumes(cluster, guest, sizes),
        )

    def _volumes_of(self, guest: Guest) -> dict[VolumeId, int]:
        cluster = self.cluster
        cluster.permissions.require({f"/vms/{guest.vmid}": ["VM.Config.Disk"]}, f"see guest {guest.vmid}'s disks")
        sizes = self.owned(guest.vmid, guest.node, self._storages_of(guest))
        for drive in guest.drives:
            if (name := drive.volume) and (size := self.size(name, guest.node, drive.claimed_size)) is not None:
                sizes[name] = cluster.storage(name.storage).rounded(size, guest.type) if is_pending(name) else size
        return sizes

    def size(self, name: VolumeId, node: str, claimed: int | None = None) -> int | None:
        """A volume's size. Fall back on `size=` if the storage does not list the volume."""
        volume = None if is_pending(name) else volumes.find(self.cluster, name, node, survey=self.depth.every_guest)
        return claimed if volume is None else size_of(self.cluster, name, volume, node, claimed)

    def owned(self, vmid: int, node: str, storages: Collection[str]) -> dict[VolumeId, int]:
        """The volumes that are named for a guest, whether or not its config refers to them."""
        sizes: dict[VolumeId, int] = {}
        for storage in storages:
            sizes |= self._owned_on(storage, node, vmid)
        for storage in self._other_storages(node):
            with contextlib.suppress(QuotaError):  # one that nobody named must not hide everyone's usage
                sizes |= self._owned_on(storage, node, vmid)
        return sizes

    def left_for(self, vmid: int, node: str) -> dict[VolumeId, int]:
        """The volumes that a new guest would get with this VMID."""
        storages = self.granted_storages(node) if self.depth.leftovers else []
        _list_side_by_side(self.cluster, [volumes.listing_for(self.cluster, name, node, vmid) for name in storages])
        return self.owned(vmid, node, storages)

    def _owned_on(self, storage: str, node: str, vmid: int) -> dict[VolumeId, int]:
        found = volumes.named_for(self.cluster, storage, node, vmid, survey=self.depth.every_guest)
        return counted(self.cluster, found, node)

    def granted_storages(self, node: str) -> list[str]:
        return self._usable(self.record.storages if self.record else (), node)

    def _usable(self, named: Iterable[str], node: str) -> list[str]:
        storages = filter(None, map(self.cluster.storages.get, named))
        return [storage.name for storage in storages if storage.holds_guests and storage.on(node)]

    def _storages_of(self, guest: Guest) -> list[str]:
        referenced = (drive.volume.storage for drive in guest.drives if drive.volume)
        for_saved_ram = self._usable(guest.config.get("vmstatestorage", "").split(), guest.node)
        return list(dict.fromkeys([*referenced, *for_saved_ram, *self.granted_storages(guest.node)]))

    def _other_storages(self, node: str) -> Sequence[str]:
        return _common_storages(self.cluster, node) if self.depth.every_storage else []

    def private_nodes(self) -> list[str]:
        """Where the private storage works. What it holds elsewhere is left to its ZFS quota, as on an offline node.

        Where the user has a guest, or asks for one, `allocation` fails all the same.
        """
        name = self.private
        return [node for node in self.cluster.online_with(name) if self._works(name, node)] if name else []

    def _works(self, storage: str, node: str) -> bool:
        """Whether a node has the private storage. Only a missing dataset or ZFS pool means no; a time-out fails."""
        try:
            self.cluster.volumes(storage, node)
        except ApiError as error:
            if error.missing or "could not activate storage" in error.reason:
                return False
            raise
        return True

    def _private_volumes(self) -> Iterable[Allocation]:
        for node in self.private_nodes() if self.depth.volumes else ():
            for owner, found in self._private_listing(node).read(self.cluster).items():
                yield Allocation(owner, node, volumes=counted(self.cluster, found, node))

    def _private_listing(self, node: str) -> Listing:
        return volumes.listing_for(self.cluster, str(self.private), node, None)

    def listings(self) -> Iterator[Listing]:
        """The storage listings that `allocations` will ask for."""
        cluster = self.cluster
        live = (vmid for vmid in self.members if not published(cluster, vmid))
        for guest in filter(None, map(cluster.guest, live)):
            for storage in [*self._storages_of(guest), *self._other_storages(guest.node)]:
                listing = volumes.listing_for(cluster, storage, guest.node, guest.vmid)
                narrowed = listing.vmid is not None
                if not (
                    narrowed and self.depth.every_guest and volumes.surveyed(cluster, storage, guest.node) is not None
                ):
                    yield listing
        if self.private:
            yield from map(self._private_listing, cluster.online_with(self.private))


def prefetch(cluster: Cluster, accountants: Collection[Accountant]) -> None:
    """Read side by side what these accountants need: first the guests, then the storages that those name."""
    needed = [vmid for accountant in accountants for vmid in filter(accountant.needs_config, accountant.members)]
    cluster.prefetch_guests(needed)
    listings: dict[Listing, None] = {}
    for accountant in accountants:
        with contextlib.suppress(QuotaError):  # raised again, for this user alone, by `allocations`
            listings |= dict.fromkeys(accountant.listings() if accountant.depth.volumes else ())
    with_snapshots = (vmid for each in accountants if each.counts_snapshots for vmid in each.online_members)
    cluster.prefetch(partial(cluster.snapshots, vmid) for vmid in with_snapshots)
    _list_side_by_side(cluster, listings)


def _list_side_by_side(cluster: Cluster, listings: Iterable[Listing]) -> None:
    """Read these listings at once. Each runs a command on its node, and so is worth a connection of its own."""
    cluster.prefetch((partial(listing.read, cluster) for listing in listings), batch=1)


def _unbounded_rate(limits: Sequence[Limits], node: str) -> int:
    """What a NIC without a rate is charged: the account's whole limit, or else all of any other that binds it there."""
    if limits and (own := limits[0].of(Meter(NET_RATE))) is not UNLIMITED:
        return own
    meters = [Meter(NET_RATE, scope=scope) for scope in (TOTAL, on_node(node), RUNNING, PER_GUEST)]
    return max((limit for each in limits for limit in map(each.of, meters) if limit is not UNLIMITED), default=0)


@once
def _common_storages(cluster: Cluster, node: str) -> list[str]:
    """A node's storages, but for the private ones, which are named after a pool and counted whole there."""
    return [
        name
        for name, storage in cluster.storages.items()
        if storage.holds_guests and storage.on(node) and name not in cluster.comments
    ]
