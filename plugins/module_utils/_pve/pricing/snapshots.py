# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The operations that save a guest's state: snapshot, and hibernate."""

from __future__ import annotations

from dataclasses import replace

from ..._core.amounts import MIB
from ..accounting.allocation import Allocation
from ..accounting.snapshots import chain, count
from ..api.guests import QEMU, drives, hardware
from ..api.listings import FILE_STORAGES
from ..api.running import is_starting
from .changes import GuestChanges
from .request import Request
from .stored_sizes import refuse_understated

# Proxmox reserves twice the memory, and this much for the state of the devices.
_DEVICE_STATE = 500 * MIB


def hibernate(changes: GuestChanges, request: Request) -> None:
    changes.put(_with_saved_ram(changes, changes.subject(request), request))


def snapshot(changes: GuestChanges, request: Request) -> None:
    old = changes.subject(request)
    current = old.guest.current if old.guest else {}
    if "parent" in current:  # only a rollback to an earlier one can make a disk smaller
        refuse_understated(changes, old, drives(current))
    name, config = request.need("snapname"), {k: v for k, v in current.items() if not k.startswith("unused")}
    may_resume = {"vmstate": name} if old.running and old.kind == QEMU else {}
    changes.snapshots[old.vmid, name] = config | may_resume  # for the later requests of a list
    new = _with_saved_ram(changes, old, request) if request.flag("vmstate") else old
    if changes.accountant.counts_snapshots:
        new = replace(new, snapshots=count(old.kind, changes.snapshot_names(old.vmid)))
    chained = chain(changes.cluster, name, config, old.volumes)
    changes.put(replace(new, snapshot_volumes={**old.snapshot_volumes, **chained}))


def _with_saved_ram(changes: GuestChanges, old: Allocation, request: Request) -> Allocation:
    """Add the saved RAM. A call through the gateway pays even for a stopped VM: a start can overtake it."""
    if not (old.guest and old.kind == QEMU):
        return old
    as_it_is = old is changes.before.get(old.guest.vmid)  # and not as an earlier request of a list leaves it
    if not (old.running or request.literal or (as_it_is and is_starting(changes.cluster, old.guest.vmid))):
        return old
    config = old.guest.current if old.running else old.guest.config  # a start applies what is pending
    storage = request.params.get("statestorage") or config.get("vmstatestorage") or _default_storage(changes, old)
    size = changes.rounded(storage, 2 * hardware(QEMU, config).memory + _DEVICE_STATE, QEMU)
    return replace(old, volumes={**old.volumes, changes.new_volume(storage): size})


def _default_storage(changes: GuestChanges, old: Allocation) -> str:
    """Where Proxmox saves RAM: a storage of the VM's disks, shared ones first, then the last that holds files."""
    disks = (drive for drive in drives(old.guest.current if old.guest else {}) if not drive.slot.startswith("unused"))
    names = {drive.volume.storage for drive in disks if drive.volume and drive.options.get("media") != "cdrom"}
    used = [changes.cluster.storage(name) for name in sorted(names)]
    equals = [storage for storage in used if storage.shared] or used
    with_files = [storage for storage in equals if storage.type in FILE_STORAGES]
    return with_files[-1].name if with_files else equals[0].name if equals else "local"
