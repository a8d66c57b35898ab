# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What each operation of the API does to the guests that it touches."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from ..._core.amounts import KIB
from ..._core.errors import BadRequestError
from ..accounting.allocation import Allocation
from ..api import formats
from ..api.guests import LXC, QEMU, cores, drives
from ..api.volumes import is_proxmoxs_own
from .changes import GuestChanges
from .create import clone, create, restore
from .draft import DraftGuest
from .effects import CPU_FACTORS
from .request import Request
from .saved_ram import hibernate, snapshot
from .transfer import transfer

# Once Proxmox has checked these, writing them cannot fail.
_SURE_TO_APPLY = CPU_FACTORS | {"balloon", "cpu", "cpuunits", "description", "memory", "name", "numa", "vcpus"}


def _subject(changes: GuestChanges, request: Request) -> Allocation:
    allocation = changes.existing(request.vmid, request)
    request.kind(allocation)
    return allocation


def update(changes: GuestChanges, request: Request) -> None:
    old = _subject(changes, request)
    draft = DraftGuest(changes, old)
    current = old.guest.current if old.guest else {}
    for key in formats.names(request.params.get("revert", "")):
        draft.forget_pending(key)
        draft.config.pop(key, None)
        draft.config |= {key: current[key]} if key in current else {}
    # A deleted disk only becomes unused. `force` frees it last of all, and may fail to if the guest runs or has a
    # snapshot (its `parent`), by when the request's new disks exist.
    frees = request.flag("force") and not old.running and "parent" not in current
    deleted = []
    for key in formats.names(request.params.get("delete", "")):
        draft.forget_pending(key)
        deleted.append(draft.drive(key) if frees or key.startswith("unused") else None)
        draft.config.pop(key, None)
    draft.apply(request.settings(draft.kind), None)
    for drive in deleted:
        draft.free(drive)
    if request.literal and draft.kind == QEMU and request.settings(QEMU).keys() - _SURE_TO_APPLY:
        _stop_halfway(changes, old, draft)
    draft.done()


def _stop_halfway(changes: GuestChanges, old: Allocation, finished: DraftGuest) -> None:
    """Proxmox writes the options in any order until one fails: more sockets may be set, and fewer cores not."""
    halfway = DraftGuest(changes, old)
    configs = (halfway.config, finished.config)
    counts = [formats.whole(config.get("cores", "1"), "cores", 1) for config in configs]
    sockets = [cores(QEMU, {**config, "cores": "1"}) or 1 for config in configs]
    if (counts[1] - counts[0]) * (sockets[1] - sockets[0]) < 0:
        halfway.config |= {"cores": str(max(counts)), "sockets": str(max(sockets))}
        halfway.done()
        changes.end_request()


def resize(changes: GuestChanges, request: Request) -> None:
    draft = DraftGuest(changes, _subject(changes, request))
    _drive, volume = draft.filled(request.need("disk"))
    wanted = request.need("size")
    size = formats.size(wanted.removeprefix("+"), "params.size")
    draft.grow(volume, draft.volumes[volume] + size if wanted.startswith("+") else size)
    draft.done()


def rollback(changes: GuestChanges, request: Request) -> None:
    """Disks that were added since the snapshot stay on, unused. One with saved RAM leaves the guest running.

    Each disk gets back the size that it had then: a larger one after an earlier rollback, or no bound at all.
    """
    old = _subject(changes, request)
    saved = dict(changes.snapshot(old.vmid, request.need("snapname")))
    resumes = saved.pop("vmstate", None) is not None
    draft = DraftGuest(changes, old, config=saved)
    for drive in drives(saved):
        draft.attach(drive)
        if drive.volume and drive.claimed_size == 0:
            draft.volumes[drive.volume] = 0
        elif drive.volume and drive.claimed_size and draft.volumes[drive.volume]:
            draft.grow(drive.volume, drive.claimed_size)
    draft.done(running=resumes or request.flag("start"))


def move_disk(changes: GuestChanges, request: Request) -> None:
    if "target-vmid" in request.params:
        return _hand_over(changes, request)
    draft = DraftGuest(changes, _subject(changes, request))
    drive, volume = draft.filled(request.need("disk", "volume"))
    draft.allocate(drive, request.need("storage"), draft.volumes[volume])
    if request.flag("delete"):
        draft.free(drive)
    return draft.done()


def _hand_over(changes: GuestChanges, request: Request) -> None:
    """The guest that receives the disk is charged, so the request is its owner's."""
    receiver = DraftGuest(changes, changes.existing(request.target, request))
    own = request.vmid is not None and changes.ours(request.vmid)
    giver = DraftGuest(
        changes, changes.existing(request.vmid, request) if own else changes.source(request.vmid, request)
    )
    request.kind(giver.start)
    drive, volume = giver.filled(request.need("disk", "volume"))
    slot = request.params.get("target-disk") or request.params.get("target-volume") or drive.slot
    receiver.config[slot] = drive.on(volume)
    receiver.volumes[volume] = giver.volumes.pop(volume)
    giver.config.pop(drive.slot, None)
    if own:
        giver.done()
    receiver.done()


def allocate(changes: GuestChanges, request: Request) -> None:
    storage = request.need("storage")
    size = formats.size(request.need("size"), "params.size", bare_unit=KIB)
    filename = request.params.get("filename", "")
    kind = LXC if request.params.get("format") == "subvol" or filename.startswith("subvol-") else QEMU
    request.refuse_unknown(kind)
    owner = changes.find(request.vmid)
    node = request.node or (owner.node if owner else None)
    private = storage == changes.accountant.private
    if is_proxmoxs_own(filename):
        raise BadRequestError(
            f"{filename} is named like a snapshot's saved RAM or a backup's fleecing image, and so would not be "
            "counted: rename it"
        )
    if owner is None or changes.cluster.place(storage, node or "") != changes.cluster.place(storage, owner.node):
        if changes.accountant.record and not private:
            raise BadRequestError(
                f"A volume on {storage} counts only for a guest of the pool that can reach it, and "
                f"{_why_no_owner(request, owner)}"
            )
        owner = changes.vacancy(None, node, request)
    volume = changes.new_volume(storage, "/subvol-" if kind == LXC else "")
    changes.put(replace(owner, volumes={**owner.volumes, volume: changes.rounded(storage, size, kind)}))


def _why_no_owner(request: Request, owner: Allocation | None) -> str:
    if request.vmid is None:
        return "the request names no guest. Give `vmid`"
    if owner is None:
        return f"there is no guest {request.vmid}. Create the guest first"
    return f"guest {request.vmid} is on node {owner.node}, not on {request.node}. Allocate on its node"


def migrate(changes: GuestChanges, request: Request) -> None:
    old = _subject(changes, request)
    node = changes.cluster.online(request.need("target"), ", so no guest can migrate to it").name
    if node == old.node:
        return
    mapping = _storage_mapping(request.params.get("targetstorage") or request.params.get("target-storage", ""))
    volumes = {}
    for name, size in old.volumes.items():
        storage = mapping.get(name.storage) or mapping.get(None, name.storage)
        if storage == name.storage or changes.cluster.storage(name.storage).shared:
            volumes[name] = size
        else:
            volumes[changes.new_volume(storage)] = changes.rounded(storage, size, old.kind)
    changes.put(replace(old, node=node, volumes=volumes))


def _storage_mapping(text: str) -> dict[str | None, str]:
    """`a:b,c` moves what is on a to b, and the rest (None) to c. `1` keeps each where it is."""
    pairs = (entry.rpartition(":") for entry in formats.names(text) if entry != "1")
    return {source or None: target for source, _colon, target in pairs}


def start(changes: GuestChanges, request: Request) -> None:
    changes.put(replace(_subject(changes, request), running=True))


def stop(changes: GuestChanges, request: Request) -> None:
    changes.put(replace(_subject(changes, request), running=False))


def destroy(changes: GuestChanges, request: Request) -> None:
    """Volumes that are not in the config stay behind, for the next guest with this VMID."""
    old = _subject(changes, request)
    draft = DraftGuest(changes, old)
    for drive in old.guest.drives if old.guest else ():
        draft.destroy(drive)
    changes.put(replace(old, guest=None, volumes=draft.volumes, running=False))


def backup(changes: GuestChanges, request: Request) -> None:
    """The new backup is written before old ones are pruned, so pruning makes no room for it."""
    named = [formats.whole(vmid, "params.vmid") for vmid in formats.names(request.params.get("vmid", ""))]
    vmids = {*named, *([request.vmid] if request.vmid else [])}
    if not vmids and "pool" in request.params:
        members = (changes.cluster.listed[vmid] for vmid in changes.cluster.members(request.params["pool"]))
        vmids = {guest.vmid for guest in members if request.node in (None, guest.node)}
    elif not vmids:
        raise BadRequestError("A request to backup needs `vmid`, or params.pool")
    request.refuse_unknown(QEMU)
    for vmid in sorted(vmids):
        old = changes.existing(vmid, request)
        changes.put(replace(old, backups=old.backups + 1))


PERFORM: Mapping[str, Callable[[GuestChanges, Request], None]] = {
    operation.__name__: operation
    for operation in (
        create,
        update,
        resize,
        clone,
        restore,
        rollback,
        move_disk,
        allocate,
        migrate,
        start,
        stop,
        destroy,
        backup,
        transfer,
        hibernate,
        snapshot,
    )
}
