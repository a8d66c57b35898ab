# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The operations that write a running VM's memory to a volume: hibernate, and snapshot with `vmstate`."""

from __future__ import annotations

from dataclasses import replace

from ..._core.amounts import MIB
from ..accounting.allocation import Allocation
from ..api.guests import QEMU, drives, hardware
from .changes import GuestChanges
from .request import Request
from .stored_sizes import refuse_understated

# Proxmox reserves twice the memory, and this much for the state of the devices.
_DEVICE_STATE = 500 * MIB
_WITH_A_PATH = ("btrfs", "cephfs", "cifs", "dir", "glusterfs", "nfs")


def hibernate(changes: GuestChanges, request: Request) -> None:
    guest = changes.existing(request.vmid, request)
    if request.kind(guest) == QEMU:
        _save_ram(changes, guest, request.params.get("statestorage"))


def snapshot(changes: GuestChanges, request: Request) -> None:
    """Its saved RAM must fit when it is written, although usage does not count that afterwards."""
    guest = changes.existing(request.vmid, request)
    if request.kind(guest) == QEMU and request.flag("vmstate"):
        _save_ram(changes, guest, None)
    if guest.guest and "parent" in guest.guest.current:  # only a rollback to an earlier one can make a disk smaller
        refuse_understated(changes, guest, drives(guest.guest.current))
    if guest.guest and (name := request.params.get("snapname")):  # for the later requests of a list
        config = {key: value for key, value in guest.guest.current.items() if not key.startswith("unused")}
        may_resume = {"vmstate": name} if guest.running and guest.kind == QEMU else {}
        changes.snapshots[guest.vmid, name] = config | may_resume


def _save_ram(changes: GuestChanges, old: Allocation, storage: str | None) -> None:
    if old.running and old.guest:
        config = old.guest.current
        storage = storage or config.get("vmstatestorage") or _default_storage(changes, old)
        size = changes.rounded(storage, 2 * hardware(QEMU, config).memory + _DEVICE_STATE, QEMU)
        changes.put(replace(old, volumes={**old.volumes, changes.new_volume(storage): size}))


def _default_storage(changes: GuestChanges, old: Allocation) -> str:
    """Of those with the VM's disks, a shared one. Among equals the last that holds files, or else the first."""
    disks = (drive for drive in drives(old.guest.current if old.guest else {}) if not drive.slot.startswith("unused"))
    names = {drive.volume.storage for drive in disks if drive.volume and drive.options.get("media") != "cdrom"}
    used = [changes.cluster.storage(name) for name in sorted(names)]
    equals = [storage for storage in used if storage.shared] or used
    with_files = [storage for storage in equals if storage.type in _WITH_A_PATH]
    return with_files[-1].name if with_files else equals[0].name if equals else "local"
