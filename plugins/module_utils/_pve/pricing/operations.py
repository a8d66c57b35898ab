# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What each operation of the API does to the guests that it touches."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from ..._core.amounts import KIB
from ..._core.errors import QuotaError
from .. import formats
from ..accounting.allocation import Allocation
from ..accounting.usage import SAVED_RAM
from ..guests import LXC, QEMU, drives
from .disks import Workbench
from .making import clone, create, restore
from .request import Request
from .scene import Scene


def _subject(scene: Scene, request: Request) -> Allocation:
    allocation = scene.existing(request.vmid, request)
    request.kind(allocation)
    return allocation


def update(scene: Scene, request: Request) -> None:
    old = _subject(scene, request)
    bench = Workbench(scene, old)
    current = old.guest.current if old.guest else {}
    for key in formats.names(request.params.get("revert", "")):
        bench.config.pop(key, None)
        bench.config |= {key: current[key]} if key in current else {}
    # A deleted disk only becomes unused. `force` frees it last of all, and may fail to if the guest runs or has a
    # snapshot (its `parent`), by when the request's new disks exist.
    frees = request.flag("force") and not old.running and "parent" not in current
    for key in formats.names(request.params.get("delete", "")):
        if frees or key.startswith("unused"):
            bench.destroy(bench.drive(key))
        bench.config.pop(key, None)
    bench.apply(request.settings(bench.kind), None)
    bench.done()


def resize(scene: Scene, request: Request) -> None:
    bench = Workbench(scene, _subject(scene, request))
    _drive, volume = bench.filled(request.need("disk"))
    wanted = request.need("size")
    size = formats.size(wanted.removeprefix("+"), "params.size")
    bench.grow(volume, bench.volumes[volume] + size if wanted.startswith("+") else size)
    bench.done()


def rollback(scene: Scene, request: Request) -> None:
    """Disks that were added since the snapshot stay on, unused. One with saved RAM leaves the guest running."""
    old = _subject(scene, request)
    saved = dict(scene.cluster.snapshot(old.vmid or 0, request.need("snapname")))
    resumes = saved.pop("vmstate", None) is not None
    bench = Workbench(scene, old, config=saved)
    for drive in drives(saved):
        bench.attach(drive)
    bench.done(running=resumes or request.flag("start"))


def move_disk(scene: Scene, request: Request) -> None:
    if "target-vmid" in request.params:
        return _hand_over(scene, request)
    bench = Workbench(scene, _subject(scene, request))
    drive, volume = bench.filled(request.need("disk", "volume"))
    bench.allocate(drive, request.need("storage"), bench.volumes[volume])
    if request.flag("delete"):
        bench.destroy(drive)
    return bench.done()


def _hand_over(scene: Scene, request: Request) -> None:
    """The guest that receives the disk is charged, so the request is its owner's."""
    receiver = Workbench(scene, scene.existing(request.target, request))
    own = request.vmid is not None and scene.ours(request.vmid)
    giver = Workbench(scene, scene.existing(request.vmid, request) if own else scene.source(request.vmid, request))
    request.kind(giver.start)
    drive, volume = giver.filled(request.need("disk", "volume"))
    slot = request.params.get("target-disk") or request.params.get("target-volume") or drive.slot
    receiver.config[slot] = drive.on(volume)
    receiver.volumes[volume] = giver.volumes.pop(volume)
    del giver.config[drive.slot]
    if own:
        giver.done()
    receiver.done()


def allocate(scene: Scene, request: Request) -> None:
    storage = request.need("storage")
    size = formats.size(request.need("size"), "params.size", bare_unit=KIB)
    filename = request.params.get("filename", "")
    kind = LXC if request.params.get("format") == "subvol" or filename.startswith("subvol-") else QEMU
    request.refuse_unknown(kind)
    owner = scene.find(request.vmid)
    node = request.node or (owner.node if owner else None)
    private = storage == scene.accountant.private
    if SAVED_RAM.search(filename):
        raise QuotaError(f"{filename} is named like a snapshot's saved RAM, and so would not be counted: rename it")
    if owner is None or scene.cluster.place(storage, node or "") != scene.cluster.place(storage, owner.node):
        if scene.accountant.record and not private:
            raise QuotaError(
                f"A volume on {storage} counts only for a guest of the pool that can reach it, and VMID "
                f"{request.vmid} on node {node} is none. Create the guest first, and allocate on its node"
            )
        owner = scene.vacancy(None, node, request)
    volume = scene.new_volume(storage, "/subvol-" if kind == LXC else "")
    scene.put(replace(owner, volumes={**owner.volumes, volume: scene.rounded(storage, size, kind)}))


def migrate(scene: Scene, request: Request) -> None:
    old = _subject(scene, request)
    node = scene.cluster.online(request.need("target"), ", so no guest can migrate to it").name
    if node == old.node:
        return
    mapping = _storage_mapping(request.params.get("targetstorage") or request.params.get("target-storage", ""))
    volumes = {}
    for name, size in old.volumes.items():
        storage = mapping.get(name.storage) or mapping.get(None, name.storage)
        if storage == name.storage or scene.cluster.storage(name.storage).shared:
            volumes[name] = size
        else:
            volumes[scene.new_volume(storage)] = scene.rounded(storage, size, old.kind)
    scene.put(replace(old, node=node, volumes=volumes))


def _storage_mapping(text: str) -> dict[str | None, str]:
    """`a:b,c` moves what is on a to b, and the rest (None) to c. `1` keeps each where it is."""
    pairs = (entry.rpartition(":") for entry in formats.names(text) if entry != "1")
    return {source or None: target for source, _colon, target in pairs}


def start(scene: Scene, request: Request) -> None:
    scene.put(replace(_subject(scene, request), running=True))


def backup(scene: Scene, request: Request) -> None:
    """The new backup is written before old ones are pruned, so pruning makes no room for it."""
    named = [formats.whole(vmid, "params.vmid") for vmid in formats.names(request.params.get("vmid", ""))]
    vmids = {*named, *([request.vmid] if request.vmid else [])}
    if not vmids and "pool" in request.params:
        members = (scene.cluster.listed[vmid] for vmid in scene.cluster.members(request.params["pool"]))
        vmids = {guest.vmid for guest in members if request.node in (None, guest.node)}
    elif not vmids:
        raise QuotaError("A request to backup needs `vmid`, or params.pool")
    request.refuse_unknown(QEMU)
    for vmid in sorted(vmids):
        old = scene.existing(vmid, request)
        scene.put(replace(old, backups=old.backups + 1))


PERFORM: Mapping[str, Callable[[Scene, Request], None]] = {
    operation.__name__: operation
    for operation in (create, update, resize, clone, restore, rollback, move_disk, allocate, migrate, start, backup)
}
