# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The operations on one volume: resize, move, allocate and upload."""

from __future__ import annotations

from dataclasses import replace

from ..._core.amounts import KIB
from ..._core.errors import BadRequestError
from ..accounting.allocation import Allocation
from ..api import formats
from ..api.guests import LXC, QEMU
from ..api.volume_names import is_proxmoxs_own
from .changes import GuestChanges
from .draft import DraftGuest, fixed_size
from .request import Request


def resize(changes: GuestChanges, request: Request) -> None:
    draft = DraftGuest(changes, changes.subject(request))
    _drive, volume = draft.filled(request.need("disk"))
    wanted = request.need("size")
    size = formats.size(wanted.removeprefix("+"), "params.size")
    draft.grow(volume, draft.volumes[volume] + size if wanted.startswith("+") else size)
    draft.done()


def move_disk(changes: GuestChanges, request: Request) -> None:
    if "target-vmid" in request.params:
        return _reassign(changes, request)
    draft = DraftGuest(changes, changes.subject(request))
    drive, volume = draft.filled(request.need("disk", "volume"))
    # An EFI disk, a TPM state or a cloud-init drive gets its own size, however small the volume in its slot is.
    size = draft.volumes[volume] and max(draft.volumes[volume], fixed_size(drive, draft.arch) or 0)
    draft.allocate(drive, request.need("storage"), size)
    if request.flag("delete"):
        if request.need("storage") == volume.storage:  # the copy is made first, and the original may then stay
            draft.pass_through()
        draft.free(drive)
    return draft.done()


def _reassign(changes: GuestChanges, request: Request) -> None:
    """Move a disk to another guest. That one is charged, so the request is its owner's."""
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
            f"{filename} is named like a snapshot's saved RAM or a backup's fleecing image, which Proxmox makes and "
            "removes by itself: rename it"
        )
    listed = changes.cluster.listed.get(request.vmid or 0)
    content = "rootdir" if (owner.kind if owner else listed and listed.type) == LXC else "images"
    if changes.accountant.record and content not in changes.cluster.storage(storage).content:
        raise BadRequestError(
            f"Storage {storage} lacks the content type `{content}`, so Proxmox would not list this volume, and it "
            "could not be counted. Use another storage"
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


def upload(changes: GuestChanges, request: Request) -> None:
    """Charge an upload in full. A file that it replaces gives no credit, since the upload may fail."""
    request.kind(None)
    storage, record = request.need("storage"), changes.accountant.record
    if record is None or storage != record.private_media:
        raise BadRequestError(f"Storage {storage} is not the account's private storage for ISO images and templates")
    nothing = changes.before.setdefault(changes.key(None), Allocation(None, request.node or ""))
    changes.after[changes.key(None)] = replace(nothing, media=formats.whole(request.need("size"), "params.size"))
    # Its task runs on whichever node receives it.
    changes.nodes.update(changes.cluster.online_nodes)
