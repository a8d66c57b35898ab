# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The operations that make a guest: create, clone and restore."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._core.errors import BadRequestError, RefusedError
from ..accounting.allocation import Allocation
from ..api import formats
from ..api.guests import DRIVE_SLOT, LXC, QEMU, Config, Drive, allocated, drives
from ..api.volume_names import is_container_backup
from .changes import GuestChanges
from .draft import DraftGuest, fixed_size
from .request import Request, refuse_unpriceable

_DEFAULT_ROOTFS_GIB = "4"
_DEFAULT_STORAGE = "local"
_IN_ARCHIVE = re.compile(r"^#qmdump#map:(\S+?):\S+?:(\S*?):\S*:$", re.MULTILINE)


def create(changes: GuestChanges, request: Request) -> None:
    """Create a guest. On one that exists this is a desired state, so that a re-run costs nothing."""
    if request.restores:
        return restore(changes, request)
    old = changes.find(request.vmid)
    kind = request.kind(old)
    settings = request.settings(kind)
    storage = request.params.get("storage", _DEFAULT_STORAGE if kind == LXC else None)
    if old:  # whatever `force` says, which Proxmox honours only in a restore
        draft = DraftGuest(changes, old)
        draft.apply(settings, storage, desired=True)
        return draft.done(running=old.running or request.flag("start"))
    if kind == LXC and not request.flag("unprivileged", default=True):
        _refuse_privileged(changes, "Leave `unprivileged` on")
    draft = DraftGuest(changes, changes.vacancy(request.vmid, request.node, request), kind)
    draft.apply({"rootfs": _DEFAULT_ROOTFS_GIB, **settings} if kind == LXC else settings, storage)
    return draft.done(running=request.flag("start") or request.flag("live-restore"))


def clone(changes: GuestChanges, request: Request) -> None:
    """Clone a guest at its full size, linked or not. Pending changes and unused disks stay behind."""
    source = changes.source(request.vmid, request)
    kind = request.kind(source)
    if changes.find(request.target):
        return  # a re-run; Proxmox clones onto no guest that exists
    snapshot = request.params.get("snapname")
    config = changes.snapshot(source.vmid, snapshot) if snapshot else source.current
    refuse_unpriceable(config, f"a clone of guest {source.vmid}")
    node = request.params.get("target", "localhost")
    vacancy = changes.vacancy(request.target, source.node if node == "localhost" else node, request)
    copied = {key: value for key, value in _without_drives(config).items() if key not in ("name", "template")}
    named = {key: value for key, value in request.params.items() if key in ("name", "hostname")}
    draft = DraftGuest(changes, vacancy, kind, copied | named)
    storage = request.params.get("storage")
    full = request.flag("full", default=storage is not None or not formats.flag(source.current.get("template")))
    if not full:
        storage = None  # a linked clone stays beside its base
        changes.linked.update(drive.volume.storage for drive in _copied(config) if drive.volume)
    for drive in _copied(config):
        if drive.volume:
            size = changes.size(drive.volume, source.node, drive.claimed_size)
            if snapshot and size:  # after a rollback, a later snapshot can be larger than its volume is now
                size = max(size, drive.claimed_size or 0)
            if full or drive.cloud_init:
                size = fixed_size(drive, draft.arch) or size
            draft.allocate(drive, storage or drive.volume.storage, _known(size, drive, f"guest {source.vmid}"))
    draft.done(running=False)


def restore(changes: GuestChanges, request: Request) -> None:
    archive = request.need("archive", "ostemplate")
    old = changes.find(request.vmid)
    of_container = "archive" not in request.params or is_container_backup(archive)
    kind = request.kind(old, default=LXC if of_container else QEMU)
    if old and not request.flag("force"):
        return  # a re-run; Proxmox restores over no guest without `force`
    if old:
        changes.replaced.add(changes.key(old.vmid))
    draft = DraftGuest(changes, old or changes.vacancy(request.vmid, request.node, request), kind)
    text = changes.cluster.backup_config(draft.node, archive)
    saved, overrides = formats.config_file(text), request.settings(kind)
    if not saved:
        raise BadRequestError(f"Cannot price the restore: Proxmox finds no guest config in {archive}")
    refuse_unpriceable(saved, f"a restore of {archive}")
    draft.config = _without_drives(saved)
    storage = request.params.get("storage")
    if kind == QEMU:
        _restore_disks(draft, saved, dict(_IN_ARCHIVE.findall(text)), storage, old)
    else:  # with a `rootfs`, the request's mount points replace all of the backup's
        was_privileged = old and not formats.flag(old.current.get("unprivileged"))
        if not (was_privileged or request.flag("unprivileged", formats.flag(saved.get("unprivileged")))):
            _refuse_privileged(changes, "Restore it with `unprivileged` on")
        _restore_mounts(draft, {} if "rootfs" in overrides else saved, storage, old)
    draft.apply(overrides, storage or _DEFAULT_STORAGE)
    draft.done(running=request.flag("start") or request.flag("live-restore"))


def _refuse_privileged(changes: GuestChanges, fix: str) -> None:
    """Refuse a non-admin a privileged container. Proxmox VE 9 asks for Sys.Modify, and 8 for nothing."""
    if record := changes.accountant.record:
        raise RefusedError(
            f"{record.account}: only an admin may make a privileged container, as its root is root on the node. {fix}"
        )


def _restore_disks(
    draft: DraftGuest, saved: Config, in_archive: dict[str, str], storage: str | None, old: Allocation | None
) -> None:
    """Restore a VM's disks. They replace those in the same slots, and the others stay on, unused."""
    replaced = old.current if old else {}
    for drive in drives(saved):
        if drive.slot in in_archive or drive.cloud_init:
            if drive.slot in replaced:
                draft.overwrite(Drive.parse(drive.slot, replaced[drive.slot]))
            origin = drive.volume.storage if drive.cloud_init and drive.volume else in_archive.get(drive.slot)
            size = (drive.slot in in_archive and drive.claimed_size) or fixed_size(drive, draft.arch)
            draft.allocate(drive, storage or origin or _DEFAULT_STORAGE, _known(size, drive, "the backup"))
        elif drive.volume and not drive.slot.startswith("unused") and formats.flag(drive.options.get("backup"), True):
            draft.attach(drive)  # the line is restored as it is, and so refers to the same volume


def _restore_mounts(draft: DraftGuest, saved: Config, storage: str | None, old: Allocation | None) -> None:
    """Restore a container's volumes, which replace all that it had."""
    for drive in old.drives if old else ():
        draft.overwrite(drive)
    for drive in _copied(saved):
        if drive.volume:
            size = allocated(LXC, _known(drive.claimed_size, drive, "the backup"))
            draft.allocate(drive, storage or _DEFAULT_STORAGE, size)


def _copied(config: Config) -> Iterator[Drive]:
    return (drive for drive in drives(config) if not drive.cdrom and not drive.slot.startswith(("unused", "vmstate")))


def _without_drives(config: Config) -> dict[str, str]:
    return {key: value for key, value in config.items() if not DRIVE_SLOT.fullmatch(key)}


def _known(size: int | None, drive: Drive, where: str) -> int:
    if size is None:
        raise BadRequestError(
            f"Cannot price it: the size of {drive.slot} in {where} is not known. A pipeline can hold with `resources`"
        )
    return size
