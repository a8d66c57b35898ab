# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit storages: find volumes that no guest refers to."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import TypeAlias

from ..._core.errors import QuotaError
from ..._core.findings import Finding
from ..._core.footprint import VolumeId
from ..api import volumes
from ..api.client import ApiError
from ..api.cluster import Cluster
from ..api.listings import Volume
from ..api.observation import once
from ..api.volume_names import is_proxmoxs_own
from .findings import Skipped, checked, finding, in_gib
from .guests import tool
from .view import View

# Their LUNs exist whether or not a guest uses them, and cannot be freed.
_FIXED_LUNS = ("iscsi", "iscsidirect")
# A local volume of the same name on another node is another volume.
_InUse: TypeAlias = tuple[VolumeId, tuple[str, str | None]]


def orphans(view: View) -> Iterator[Finding | Skipped]:
    cluster = view.cluster
    referenced: set[_InUse] = set()
    for listed in view.guests:
        with contextlib.suppress(QuotaError):  # raised again by `_orphan`, if a volume is named for this guest
            if guest := cluster.guest(listed.vmid):
                names = filter(None, (drive.volume for drive in guest.drives))
                referenced.update((name, cluster.place(name.storage, guest.node)) for name in names)
    places = _places(view)
    cluster.prefetch([partial(_contents, view, *place) for place in places])
    for storage, node in places:
        yield from checked(f"the volumes of storage {storage}", _orphans_in(view, storage, node, referenced))
    for node in {guest.node for guest in view.guests} if not view.whole else cluster.nodes:
        if node not in cluster.online_nodes:
            yield Skipped(f"the storages of node {node}", f"Node {node} is offline")


def _places(view: View) -> list[tuple[str, str]]:
    """List each (storage, node) to read, a shared storage once. For selected accounts, only those that they use."""
    cluster = view.cluster
    private = {record.private_storage for record in view.records}
    nodes = {guest.node for guest in view.guests}
    places = {
        cluster.place(name, node.name): (name, node.name)
        for name, storage in cluster.storages.items()
        for node in cluster.nodes.values()
        if storage.holds_guests and storage.type not in _FIXED_LUNS and node.online and storage.on(node.name)
        if view.whole or name in private or (name not in cluster.comments and node.name in nodes)
    }
    return list(places.values())


def _contents(view: View, storage: str, node: str) -> volumes.ByOwner | None:
    """List a storage's volumes. None for a file storage with more images than Proxmox can list in time."""
    cluster = view.cluster
    if view.whole:
        return volumes.surveyed(cluster, storage, node)
    if storage in view.owners:
        return volumes.listing_for(cluster, storage, node, None).read(cluster)
    return {guest.vmid: volumes.named_for(cluster, storage, node, guest.vmid) for guest in view.guests}


def _orphans_in(view: View, storage: str, node: str, referenced: set[_InUse]) -> Iterator[Finding | Skipped]:
    cluster, contents = view.cluster, _contents(view, storage, node)
    if contents is None:
        yield Skipped(
            f"storage {storage} for the volumes of removed guests",
            "A file storage with that many images cannot be listed within Proxmox's time-out. Look on the node",
        )
        near = (
            guest.vmid for guest in view.guests if cluster.place(storage, guest.node) == cluster.place(storage, node)
        )
        contents = {vmid: volumes.named_for(cluster, storage, node, vmid) for vmid in near}
    place = cluster.place(storage, node)
    for owner, found in contents.items():
        account = view.owners.get(storage) or view.owner_of(owner)
        for name, volume in found.items():
            if (name, place) not in referenced and volume.of_a_guest and not is_proxmoxs_own(name.name):
                yield from checked(f"the volumes of guest {owner}", _orphan(view, account, name, volume, node))


def _orphan(view: View, account: str | None, name: VolumeId, volume: Volume, node: str) -> Iterator[Finding]:
    later, storage = view.later, view.cluster.storages[name.storage]
    owner = later.listed.get(volume.owner) if volume.owner else None
    fix = f"If nothing needs it, run `pvesm free {name}` on node {node}"
    if owner is None:
        _require_no_guest(later, volume.owner)
    elif owner.node not in view.cluster.online_nodes or owner.lock:
        return
    elif not storage.shared and owner.node != node:
        namesake = _refers_to(view, owner.vmid, name)
        if namesake and storage.type == "zfspool" and (owner.vmid, node) in _replicas(later):
            return
        if namesake:  # a storage that is shared and not marked so shows the disk in use on every node
            fix = f"Make sure that the two nodes do not share storage {storage.name}. {fix}"
        fix = f"Guest {owner.vmid} is on node {owner.node}, so a migration may have left it behind. {fix}"
    elif _refers_to(view, owner.vmid, name):
        return
    else:
        fix = f"Run `{tool(owner.type)} rescan --vmid {owner.vmid}` to list it as unused, then attach or remove it"
    size = f" of {in_gib(volume.size)} GiB" if volume.size else ""
    place = "" if storage.shared else f" on node {node}"
    yield finding("orphan_volume", account, f"No guest refers to volume {name}{size}{place}. {fix}", name)


@once
def _replicas(cluster: Cluster) -> set[tuple[int, str]]:
    """List the replicas as (VMID, node). After a migration, a job's `source` has one until its next run."""
    jobs = cluster.client.rows("/cluster/replication", "guest", "target")
    return {(int(job["guest"]), job[end]) for job in jobs for end in ("source", "target") if job.get(end)}


@once
def _require_no_guest(cluster: Cluster, vmid: int | None) -> None:
    """Fail if an ACL hides the guest. Its volumes still show, and we would advise deleting a disk that is in use."""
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
