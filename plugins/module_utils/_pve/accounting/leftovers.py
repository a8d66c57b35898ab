# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The volumes that deleting a guest would leave behind, where they would count for nobody."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from ..._core.footprint import VolumeId
from ..api.guests import Drive, Guest, drives
from ..api.hurry import read_in_time
from . import snapshots
from .usage import Accountant


def left_behind(accountant: Accountant, guest: Guest) -> list[VolumeId]:
    """Proxmox frees only the disks that the config refers to, and no CD. A storage that is down is passed over."""
    cluster = accountant.cluster
    referenced = (drive.volume.storage for drive in guest.drives if drive.volume)
    storages = {*referenced, *accountant.granted_storages(guest.node)} - {accountant.private}
    reads = {
        (storage, guest.node, guest.vmid): partial(accountant.owned, guest.vmid, guest.node, [storage])
        for storage in storages
        if storage
    }
    freed = _keys(drive for drive in guest.drives if not drive.cdrom)
    owned = (name for names in read_in_time(reads).values() for name in names)
    left = [name for name in owned if _key(name) not in freed]
    if not left:
        return []
    # One that another of the account's guests uses goes on counting there.
    others = filter(None, (cluster.guest(vmid) for vmid in accountant.members if vmid != guest.vmid))
    in_use = _keys(drive for other in others for drive in other.drives)
    saved = (drive for config in snapshots.configs_of(cluster, guest).values() for drive in drives(config))
    saved_ram = _keys(drive for drive in saved if drive.slot == "vmstate")  # it goes with the guest
    return sorted(name for name in left if _key(name) not in in_use | saved_ram)


def _keys(drives: Iterable[Drive]) -> set[VolumeId]:
    return {_key(drive.volume) for drive in drives if drive.volume}


def _key(name: VolumeId) -> VolumeId:
    """A linked clone's disk can be named with its base or without."""
    return name._replace(name=name.name.rpartition("/")[2])
