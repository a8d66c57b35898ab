# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keep `size=` true where a later price will depend on it.

The API tells the size of a disk in a snapshot or a backup only through the `size=` in its config. Proxmox stores a
container's as the request gives it, and leaves a VM's as it is when the disk grows through another slot.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..._core.amounts import KIB
from ..._core.errors import BadRequestError
from ..accounting.allocation import Allocation
from ..api.guests import Config, Drive, drives
from .changes import GuestChanges


def refuse_understated(changes: GuestChanges, guest: Allocation, disks: Iterable[Drive]) -> None:
    """Refuse a disk whose `size=` is less than its storage says."""
    for drive in disks if changes.accountant.record else ():
        if drive.volume and drive.claimed_size and not drive.cdrom:
            size = guest.volumes.get(drive.volume, 0)
            if changes.rounded(drive.volume.storage, drive.claimed_size, guest.kind) < size:
                raise BadRequestError(
                    f"{drive.slot} of guest {guest.vmid} says size={drive.options['size']}, and {drive.volume} is "
                    f"larger. A rollback or a restore would be priced too low. Set {drive.slot} with "
                    f"size={-(-size // KIB)}K"
                )


def refuse_unknown_sizes(changes: GuestChanges, guest: Allocation, name: str, saved: Config) -> None:
    """Refuse to roll forward to a container's snapshot that does not say how large its volumes are.

    A volume is never smaller now than in the snapshots that led to its present state, so those need not say.
    """
    unsized = [drive.slot for drive in drives(saved) if drive.volume and drive.claimed_size is None]
    if not (unsized and changes.accountant.record) or (guest.vmid, name) in changes.snapshots:
        return
    parent = guest.current.get("parent")
    while parent not in (None, name):
        parent = changes.snapshot(guest.vmid, str(parent)).get("parent")
    if parent is None:
        raise BadRequestError(
            f"Cannot price it: snapshot {name} has no size= in {unsized[0]}, and may be larger than guest {guest.vmid} "
            "is now. Clone the snapshot, or have an admin roll back"
        )
