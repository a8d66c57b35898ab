# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The volumes that deleting a guest would leave behind, where they would count for nobody."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial

from ..._core.footprint import VolumeId
from ..api.guests import LXC, Drive, Guest, drives
from ..api.optional_reads import read_in_time
from ..api.volume_names import is_base
from . import snapshots
from .usage import Accountant


def owned_volumes(accountant: Accountant, guest: Guest) -> set[VolumeId]:
    """List those that count only while the guest exists. A storage that is down is passed over."""
    referenced = (drive.volume.storage for drive in guest.drives if drive.volume)
    storages = {*referenced, *accountant.granted_storages(guest.node)} - {accountant.private}
    reads = {
        (storage, guest.node, guest.vmid): partial(accountant.owned, guest.vmid, guest.node, [storage])
        for storage in storages
        if storage
    }
    return {name for names in read_in_time(reads).values() for name in names}


def unreferenced(accountant: Accountant, guest: Guest, owned: set[VolumeId]) -> list[VolumeId]:
    """List those that a plain delete leaves. It frees the config's disks but no CD, and the snapshots' saved RAM."""
    left = owned - _disks(guest.drives)
    configs = snapshots.configs_of(accountant.cluster, guest).values() if left else ()
    return sorted(left - _disks(drive for config in configs for drive in drives(config) if drive.slot == "vmstate"))


def why_in_use(
    accountant: Accountant, guest: Guest, owned: set[VolumeId], changed: Mapping[int, Guest | None] | None = None
) -> str | None:
    """Say which of them any delete may fail to free, if one is used by linked clones or by another guest.

    `changed` has the guests that will be different by then, with None for those that will have gone.
    Proxmox only warns of a volume that is busy. It looks for linked clones first only for a template's own disks.
    """
    cluster, looked_at = accountant.cluster, guest.type == LXC or guest.is_template
    unchecked = owned - _disks(drives(guest.current)) if looked_at else owned
    lead = f"Deleting guest {guest.vmid} could leave"
    for name in sorted(filter(is_base, unchecked)):
        return f"{lead} {name} behind: it is a template's disk, which may have linked clones. Remove that disk first"
    others = [vmid for vmid in accountant.online_members if owned and vmid != guest.vmid]
    cluster.prefetch_guests(others)
    for other in filter(None, ((changed or {}).get(vmid, cluster.guest(vmid)) for vmid in others)):
        for name in sorted(owned.intersection(drive.volume for drive in other.drives)):
            if cluster.place(name.storage, other.node) == cluster.place(name.storage, guest.node):
                fix = "Detach it there first. To keep it, then use Reassign Owner"
                return f"{lead} {name} behind: guest {other.vmid} uses it. {fix}"
    return None


def _disks(among: Iterable[Drive]) -> set[VolumeId]:
    return {drive.volume for drive in among if drive.volume and not drive.cdrom}
