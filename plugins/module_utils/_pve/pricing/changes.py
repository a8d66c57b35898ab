# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The guests that some requests touch, as they are now and as they would be afterwards."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TypeAlias

from ..._core.amounts import KIB
from ..._core.errors import BadRequestError, RefusedError
from ..._core.footprint import VolumeId
from ..accounting.allocation import NEW, Allocation
from ..accounting.usage import Accountant
from ..api.client import ApiError
from ..api.guests import Config, drives
from .request import Request

GuestKey: TypeAlias = int | str  # a VMID, or a name for a new guest that has none


class GuestChanges:
    def __init__(self, accountant: Accountant, under_way: Collection[int]) -> None:
        """`under_way` are the guests that this account's holds are making, which are in no pool until that ends."""
        self.accountant = accountant
        self.cluster = accountant.cluster
        self.before: dict[GuestKey, Allocation] = {}
        self.after: dict[GuestKey, Allocation] = {}
        self.states: dict[GuestKey, list[Allocation]] = {}  # what each request left, of the guests that it touched
        self.involved: set[int] = set()  # sources too: Proxmox files a clone's task under its source
        self.nodes: set[str] = set()
        self.replaced: set[GuestKey] = set()  # those that are made anew
        self.linked: set[str] = set()  # the storages that linked clones stay on
        self.transferred: set[GuestKey] = set()  # those that exist, and are new only to this account
        self.snapshots: dict[tuple[int | None, str], Config | None] = {}  # those taken, or with None removed
        self.known_sizes: dict[VolumeId, int] = {}  # those that the requests bring
        self.under_way = under_way
        self._new_volumes = 0
        self._requests = 0

    def end_request(self) -> None:
        for key, allocation in self.after.items():
            if allocation != self.states.get(key, [self.before[key]])[-1]:
                _ = allocation.guest and allocation.guest.shapes  # a malformed setting fails the request that gave it
                self.states.setdefault(key, []).append(allocation)
        self._requests += 1

    def key(self, vmid: int | None) -> GuestKey:
        """A guest's key. Each create with no VMID gets one of its own."""
        return vmid or f"request {self._requests}"

    def ours(self, vmid: int) -> bool:
        record, listed = self.accountant.record, self.cluster.listed.get(vmid)
        return record is None or listed is None or listed.pool == record.pool

    def require_ours(self, vmid: int) -> None:
        if (record := self.accountant.record) and not self.ours(vmid):
            pool = self.cluster.listed[vmid].pool
            raise RefusedError(
                f"{record.account}: guest {vmid} exists {f'in pool {pool}' if pool else 'in no pool'}, outside pool "
                f"{record.pool}. Use another VMID, admit the request for the guest's owner, or move it into the pool"
            )

    def find(self, vmid: int | None) -> Allocation | None:
        """A guest that is about to change, or None if there is none yet. It must be the account's."""
        if vmid and vmid in self.after:
            return self.after[vmid] if self.after[vmid].guest else None
        listed = self.cluster.listed.get(vmid or 0)
        if vmid is None or listed is None or (listed.pool is None and vmid in self.under_way):
            return None
        self.require_ours(vmid)
        if (guest := self.cluster.guest(vmid)) is None:
            return None
        self.before[vmid] = self.accountant.allocation(guest)
        return self.put(self.before[vmid])

    def existing(self, vmid: int | None, request: Request) -> Allocation:
        if (allocation := self.find(vmid)) is None:
            raise _no_guest(vmid, request)
        return allocation

    def subject(self, request: Request) -> Allocation:
        """The existing guest that a request acts on. This also checks the request's parameters."""
        allocation = self.existing(request.vmid, request)
        request.kind(allocation)
        return allocation

    def source(self, vmid: int | None, request: Request) -> Allocation:
        """A guest that is only read, such as a template. Proxmox's own ACLs say who may read it."""
        if vmid in self.after:
            return self.existing(vmid, request)
        guest = self.cluster.guest(vmid) if vmid else None
        if guest is None:
            raise _no_guest(vmid, request)
        self.involved.add(guest.vmid)
        self.nodes.add(guest.node)
        return self.accountant.allocation(guest)

    def snapshot(self, vmid: int | None, name: str) -> Config:
        if taken := self.snapshots.get((vmid, name)):
            return taken
        try:
            if vmid is not None and vmid in self.cluster.listed:
                return self.cluster.snapshot(vmid, name)
        except ApiError as error:
            if not error.missing and error.status != 400:
                raise
        raise BadRequestError(f"Guest {vmid} has no snapshot {name}")

    def snapshot_names(self, vmid: int | None) -> list[str]:
        """A guest's snapshots, as the earlier requests leave them."""
        was_kept = vmid not in self.replaced
        stored = self.cluster.snapshots(vmid) if vmid and vmid in self.cluster.listed and was_kept else []
        changed = {name: config for (owner, name), config in self.snapshots.items() if owner == vmid}
        return [name for name in {*stored, *changed} if changed.get(name, {}) is not None]

    def in_snapshots(self, vmid: int | None) -> set[VolumeId]:
        """The volumes that a guest's snapshots refer to."""
        configs = (self.snapshot(vmid, name) for name in self.snapshot_names(vmid))
        return {drive.volume for config in configs for drive in drives(config) if drive.volume}

    def in_other_guests(self, vmid: int | None) -> set[VolumeId]:
        """The volumes that the account's other guests refer to."""
        others = filter(None, (self.cluster.guest(each) for each in self.accountant.online_members if each != vmid))
        return {drive.volume for guest in others for drive in guest.drives if drive.volume}

    def vacancy(self, vmid: int | None, node: str | None, request: Request) -> Allocation:
        """The empty allocation for a new guest, with the volumes that are already named for its VMID."""
        if node is None:
            raise BadRequestError(f"A request to {request.operation} a new guest needs `node`")
        self.cluster.online(node, ", so no guest can be made there")
        if vmid and vmid in self.after and self.before[vmid].guest:  # an earlier request has destroyed it
            self.replaced.add(vmid)
            return replace(self.after[vmid], node=node)
        accountant = self.accountant
        left = accountant.left_for(vmid, node) if vmid else {}
        counted = {name: size for name, size in left.items() if name.storage == accountant.private}
        before = self.before.setdefault(self.key(vmid), Allocation(vmid, node, volumes=counted))
        # While an earlier attempt is under way those are the very disks that this one would make.
        return replace(before, volumes={} if vmid in self.under_way and vmid in self.cluster.listed else left)

    def put(self, allocation: Allocation) -> Allocation:
        self.after[self.key(allocation.vmid)] = allocation
        self.nodes.add(allocation.node)
        if allocation.vmid:
            self.involved.add(allocation.vmid)
        return allocation

    def size(self, name: VolumeId, node: str, claimed: int | None = None) -> int | None:
        """A volume's size, as the earlier requests leave it."""
        drafts = (states[-1].volumes for states in self.states.values())
        drafted = next((volumes[name] for volumes in drafts if name in volumes), None)
        return self.accountant.size(name, node, claimed) if drafted is None else drafted

    def new_volume(self, storage: str, suffix: str = "") -> VolumeId:
        self._new_volumes += 1
        return VolumeId(storage, f"{NEW}{self._new_volumes}{suffix}")

    def rounded(self, storage: str, size: int, kind: str) -> int:
        """Round a size as its storage will. An unknown storage passes, as its denial says more than an error."""
        found = self.cluster.storages.get(storage)
        return found.rounded(size, kind) if found else size + -size % KIB


def _no_guest(vmid: int | None, request: Request) -> BadRequestError:
    if vmid is None:
        return BadRequestError(f"A request to {request.operation} needs `vmid`")
    return BadRequestError(f"Cannot {request.operation} guest {vmid}: there is no such guest")
