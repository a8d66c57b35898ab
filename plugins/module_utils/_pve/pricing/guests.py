# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The operations on a whole guest: migrate, start, stop, destroy and back up."""

from __future__ import annotations

from dataclasses import replace

from ..._core.errors import BadRequestError, RefusedError
from ..accounting.allocation import Allocation, is_new
from ..api import formats
from ..api.guests import QEMU, drives
from ..store.maintenance import in_maintenance
from .changes import GuestChanges
from .draft import DraftGuest
from .request import Request
from .stored_sizes import refuse_understated


def migrate(changes: GuestChanges, request: Request) -> None:
    old = changes.subject(request)
    node = changes.cluster.online(request.need("target"), ", so no guest can migrate to it").name
    if node == old.node:
        return
    if old.node not in in_maintenance(changes.cluster):  # nothing may keep a node from being emptied
        _refuse_leaving_volumes(changes, old)
    mapping = _storage_mapping(request.params.get("targetstorage") or request.params.get("target-storage", ""))
    volumes = {}
    for name, size in old.volumes.items():
        storage = mapping.get(name.storage) or mapping.get(None, name.storage)
        if storage == name.storage or changes.cluster.storage(name.storage).shared:
            volumes[name] = size
        else:
            volumes[changes.new_volume(storage)] = changes.rounded(storage, size, old.kind)
    changes.put(replace(old, node=node, volumes=volumes))


def _refuse_leaving_volumes(changes: GuestChanges, old: Allocation) -> None:
    """Refuse to migrate away from a volume that no config refers to. It would stay behind, and count for nobody."""
    accountant, in_config = changes.accountant, {drive.volume for drive in old.drives}
    local = {
        name
        for name in old.volumes.keys() - in_config
        if not is_new(name) and name.storage != accountant.private and not changes.cluster.storage(name.storage).shared
    }
    if accountant.record and local and (left := local - changes.in_snapshots(old.vmid)):
        raise RefusedError(
            f"Guest {old.vmid} would leave {', '.join(sorted(map(str, left)))} on node {old.node}, since its config "
            "does not refer to that. Attach it as a disk, and then keep it or remove it"
        )


def _storage_mapping(text: str) -> dict[str | None, str]:
    """Parse `a:b,c`, which moves what is on a to b, and the rest (None) to c. `1` keeps each where it is."""
    pairs = (entry.rpartition(":") for entry in formats.names(text) if entry != "1")
    return {source or None: target for source, _colon, target in pairs}


def start(changes: GuestChanges, request: Request) -> None:
    changes.put(replace(changes.subject(request), running=True))


def stop(changes: GuestChanges, request: Request) -> None:
    changes.put(replace(changes.subject(request), running=False))


def destroy(changes: GuestChanges, request: Request) -> None:
    """Destroy a guest. Volumes that are not in its config stay behind, for the next guest with this VMID."""
    old = changes.subject(request)
    draft = DraftGuest(changes, old)
    for drive in old.drives:
        draft.destroy(drive)
    changes.put(replace(old, guest=None, volumes=draft.volumes, running=False))


def backup(changes: GuestChanges, request: Request) -> None:
    """Add a backup. It is written before old ones are pruned, so pruning makes no room for it."""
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
        if old.kind == QEMU:  # a container is restored at the size that its config says
            refuse_understated(changes, old, drives(old.current))
        changes.put(replace(old, backups=old.backups + 1))
