# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a guest's snapshots take: their number, and the volumes that they are on some storages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..._core.footprint import VolumeId
from ..api.client import ApiError, unless_missing
from ..api.cluster import Cluster
from ..api.guests import LXC, Config, Guest, drives
from .allocation import is_new


def count(kind: str, names: Iterable[str]) -> int:
    """Count snapshots, but not the `vzdump` that a container has during a backup. No user can take that name."""
    return sum(kind != LXC or name != "vzdump" for name in names)


def names_of(cluster: Cluster, guest: Guest) -> list[str]:
    try:
        return cluster.snapshots(guest.vmid)
    except ApiError as error:
        if error.missing and cluster.listed[guest.vmid].node == guest.node:  # destroyed since it was read
            return []
        raise


def configs_of(cluster: Cluster, guest: Guest) -> dict[str, Config]:
    found = {}
    for name in names_of(cluster, guest):
        with unless_missing():
            found[name] = cluster.snapshot(guest.vmid, name)
    return found


def chained_volumes(cluster: Cluster, guest: Guest, sizes: Mapping[VolumeId, int]) -> dict[VolumeId, int]:
    """List the chained volumes of all a guest's snapshots. `sizes` are the guest's own volumes."""
    configs = configs_of(cluster, guest) if any(_is_chained(cluster, volume) for volume in sizes) else {}
    return {
        volume: size for name, config in configs.items() for volume, size in chain(cluster, name, config, sizes).items()
    }


def chain(cluster: Cluster, snapshot: str, config: Config, sizes: Mapping[VolumeId, int]) -> dict[VolumeId, int]:
    """List a snapshot's own volumes. With `snapshot-as-volume-chain` it has one for each qcow2 disk, of its size then.

    Most versions leave these out of a storage's listing. They have their real names here, so none counts twice.
    """
    return {
        _name_in_chain(drive.volume, snapshot): drive.claimed_size or sizes[drive.volume]
        for drive in drives(config)
        if drive.volume and drive.volume in sizes and _is_chained(cluster, drive.volume)
        if drive.options.get("media") != "cdrom"
    }


def _is_chained(cluster: Cluster, volume: VolumeId) -> bool:
    """Whether its snapshots are volumes. A disk that a request has yet to make may become qcow2."""
    storage = cluster.storages.get(volume.storage)
    return bool(storage and storage.volume_chains) and (volume.name.endswith(".qcow2") or is_new(volume))


def _name_in_chain(volume: VolumeId, snapshot: str) -> VolumeId:
    folder, _slash, file = volume.name.rpartition("/")
    name = f"{folder}/snap-{snapshot}-{file}" if folder else f"snap_{file.removesuffix('.qcow2')}_{snapshot}.qcow2"
    return volume._replace(name=name)
