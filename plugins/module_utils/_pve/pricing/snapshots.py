# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The operations that save a guest's state or go back to one: hibernate, snapshot and roll back."""

from __future__ import annotations

from dataclasses import replace

from ..._core.amounts import MIB
from ..accounting.allocation import Allocation
from ..accounting.snapshots import chain, count
from ..api.guests import LXC, QEMU, drives, hardware
from ..api.listings import FILE_STORAGES
from ..api.running import is_starting
from .changes import GuestChanges
from .draft import DraftGuest
from .request import Request
from .stored_sizes import refuse_understated, refuse_unknown_sizes

# Proxmox reserves twice the memory, and this much for the state of the devices.
_DEVICE_STATE = 500 * MIB


def hibernate(changes: GuestChanges, request: Request) -> None:
    changes.put(_with_saved_ram(changes, changes.subject(request), request))


def snapshot(changes: GuestChanges, request: Request) -> None:
    old = changes.subject(request)
    if "parent" in old.current:  # only a rollback to an earlier one can make a disk smaller
        refuse_understated(changes, old, drives(old.current))
    name, config = request.need("snapname"), {k: v for k, v in old.current.items() if not k.startswith("unused")}
    may_resume = {"vmstate": name} if old.running and old.kind == QEMU else {}
    changes.snapshots[old.vmid, name] = config | may_resume  # for the later requests of a list
    new = _with_saved_ram(changes, old, request) if request.flag("vmstate") else old
    if changes.accountant.counts_snapshots:
        new = replace(new, snapshots=count(old.kind, changes.snapshot_names(old.vmid)))
    chained = chain(changes.cluster, name, config, old.volumes)
    changes.put(replace(new, snapshot_volumes={**old.snapshot_volumes, **chained}))


def rollback(changes: GuestChanges, request: Request) -> None:
    """Roll back to a snapshot.

    Disks that were added since the snapshot stay on, unused. One with saved RAM leaves the guest running.
    Each disk gets back the size that it had then: a larger one after an earlier rollback, or no bound at all.
    """
    old = changes.subject(request)
    saved = dict(changes.snapshot(old.vmid, request.need("snapname")))
    resumes = saved.pop("vmstate", None) is not None
    if old.kind == LXC:
        refuse_unknown_sizes(changes, old, request.need("snapname"), saved)
    draft = DraftGuest(changes, old, config=saved)
    for drive in drives(saved):
        draft.attach(drive)
        if drive.volume and drive.claimed_size == 0:
            draft.volumes[drive.volume] = 0
        elif drive.volume and drive.claimed_size and draft.volumes[drive.volume]:
            draft.grow(drive.volume, drive.claimed_size)
    draft.done(running=resumes or request.flag("start"))


def _with_saved_ram(changes: GuestChanges, old: Allocation, request: Request) -> Allocation:
    """Add the saved RAM. A call through the gateway pays even for a stopped VM: a start can overtake it."""
    if not (old.guest and old.kind == QEMU):
        return old
    as_it_is = old is changes.before.get(old.guest.vmid)  # and not as an earlier request of a list leaves it
    if not (old.running or request.literal or (as_it_is and is_starting(changes.cluster, old.guest.vmid))):
        return old
    config = old.current if old.running else old.guest.config  # a start applies what is pending
    storage = request.params.get("statestorage") or config.get("vmstatestorage") or _default_storage(changes, old)
    size = changes.rounded(storage, 2 * hardware(QEMU, config).memory + _DEVICE_STATE, QEMU)
    return replace(old, volumes={**old.volumes, changes.new_volume(storage): size})


def _default_storage(changes: GuestChanges, old: Allocation) -> str:
    """Where Proxmox saves RAM: a storage of the VM's disks, shared ones first, then the last that holds files."""
    disks = (drive for drive in drives(old.current) if not drive.slot.startswith("unused"))
    names = {drive.volume.storage for drive in disks if drive.volume and drive.options.get("media") != "cdrom"}
    used = [changes.cluster.storage(name) for name in sorted(names)]
    equals = [storage for storage in used if storage.shared] or used
    with_files = [storage for storage in equals if storage.type in FILE_STORAGES]
    return with_files[-1].name if with_files else equals[0].name if equals else "local"
