# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit storages: find volumes that no guest refers to."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import partial

from ..._core.dimensions import DISK
from ..._core.errors import QuotaError
from ..._core.findings import Finding
from ..._core.footprint import VolumeId
from ..._core.meters import Meter
from ..._core.verdict import number
from ..accounting.usage import SAVED_RAM
from ..api.client import ApiError
from ..api.cluster import Cluster, Volume
from ..api.observation import once
from .findings import Skipped, checked, finding
from .guests import tool
from .view import View


def orphans(view: View) -> Iterator[Finding | Skipped]:
    cluster = view.cluster
    referenced: set[VolumeId | None] = set()
    for listed in view.guests:
        with contextlib.suppress(QuotaError):  # raised again by `_refers_to`, if a volume is named for this guest
            guest = cluster.guest(listed.vmid)
            referenced.update(drive.volume for drive in (guest.drives if guest else ()))
    places = _places(view)
    cluster.prefetch([partial(cluster.volumes, *place) for place in places])
    for storage, node in places:
        yield from checked(f"the volumes of storage {storage}", _orphans_in(view, storage, node, referenced))
    for node in {guest.node for guest in view.guests} if not view.whole else cluster.nodes:
        if not cluster.nodes[node].online:
            yield Skipped(f"the storages of node {node}", f"Node {node} is offline")


def _places(view: View) -> list[tuple[str, str]]:
    """Each listing once, as (storage, node). For some users, only where their guests and private storages are."""
    cluster = view.cluster
    private = {record.private_storage for record in view.records}
    nodes = {guest.node for guest in view.guests}
    places = {
        cluster.place(name, node.name): (name, node.name)
        for name, storage in cluster.storages.items()
        for node in cluster.nodes.values()
        if storage.holds_guests and node.online and storage.on(node.name)
        if view.whole or name in private or (name not in cluster.comments and node.name in nodes)
    }
    return list(places.values())


def _orphans_in(view: View, storage: str, node: str, referenced: set[VolumeId | None]) -> Iterator[Finding | Skipped]:
    for name, volume in view.cluster.volumes(storage, node).items():
        if name in referenced or not volume.of_a_guest or SAVED_RAM.search(name.name):
            continue
        user = view.owners.get(storage) or view.owner_of(volume.owner)
        if view.whole or user in view.accounts:
            yield from checked(f"the volumes of guest {volume.owner}", _orphan(view, user, name, volume, node))


def _orphan(view: View, user: str | None, name: VolumeId, volume: Volume, node: str) -> Iterator[Finding]:
    owner = view.later.listed.get(volume.owner) if volume.owner else None
    if owner is None:
        _require_no_guest(view.later, volume.owner)
        fix = f"If nothing needs it, run `pvesm free {name}` on node {node}"
    elif not view.cluster.nodes[owner.node].online or owner.lock or _refers_to(view, owner.vmid, name):
        return
    else:
        fix = f"Run `{tool(owner.type)} rescan --vmid {owner.vmid}` to list it as unused, then attach or remove it"
    size = f" of {number(Meter(DISK), volume.size)} GiB" if volume.size else ""
    place = "" if view.cluster.storages[name.storage].shared else f" on node {node}"
    yield finding("orphan_volume", user, f"No guest refers to volume {name}{size}{place}. {fix}")


@once
def _require_no_guest(cluster: Cluster, vmid: int | None) -> None:
    """An ACL can hide a guest and not its volumes, and the advice would then be to delete a disk that is in use."""
    try:
        if vmid:
            cluster.client.text("/cluster/nextid", vmid=vmid)
    except ApiError as error:
        if "already exists" in error.reason:
            raise QuotaError("The guest exists, but the API account lacks VM.Audit on it") from error
        if error.status != 400:  # which is the answer for a number that cannot be a VMID, too
            raise


def _refers_to(view: View, vmid: int, name: VolumeId) -> bool:
    guest = view.later.guest(vmid)
    return guest is not None and any(drive.volume == name for drive in guest.drives)
