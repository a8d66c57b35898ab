# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How large volumes are, also where their storage does not say so plainly."""

from __future__ import annotations

from collections.abc import Mapping

from ..._core.amounts import GIB, MIB
from ..._core.errors import QuotaError
from ..._core.footprint import VolumeId
from ..api.client import ApiError
from ..api.cluster import Cluster
from ..api.guests import CLOUD_INIT_SIZE
from ..api.listings import Volume
from ..api.volume_names import is_fleecing

# LVM rounds an image and its qcow2 tables up to whole extents. The tables take a 6,000th of the image.
_EXTENTS = 8 * MIB


def counted(cluster: Cluster, volumes: Mapping[VolumeId, Volume], node: str) -> dict[VolumeId, int]:
    """Measure guests' volumes, saved RAM too, but not the fleecing images that an administrator's backup can make."""
    return {
        name: size_of(cluster, name, volume, node)
        for name, volume in volumes.items()
        if volume.of_a_guest and not is_fleecing(name.name)
    }


def size_of(cluster: Cluster, name: VolumeId, volume: Volume, node: str, claimed: int | None = None) -> int:
    """A volume's size in bytes.

    The storage's word counts, since a user can falsify the `size=` of a container's volume.

    Of a qcow2 image on LVM that is not in use, Proxmox 9.0 and 9.1 give no size, and later versions that of the
    logical volume. Only a VM has such images, and Proxmox itself writes a VM's `size=`.
    """
    if volume.size is not None:
        return volume.size
    claimed, around = claimed or _owners_claim(cluster, name, volume), volume.approximate_size
    if around is None:
        return claimed or _asked(cluster, name, node)
    if claimed and 0 <= around - claimed <= claimed // 32 + _EXTENTS:
        return claimed
    whole_gib = around - around % GIB
    return whole_gib if whole_gib and around - whole_gib <= around // 4096 + _EXTENTS else around


def _owners_claim(cluster: Cluster, name: VolumeId, volume: Volume) -> int | None:
    owner = cluster.guest(volume.owner) if volume.owner else None
    drives = [drive for drive in (owner.drives if owner else ()) if drive.volume == name]
    return max((drive.claimed_size or CLOUD_INIT_SIZE * drive.cloud_init for drive in drives), default=None)


def _asked(cluster: Cluster, name: VolumeId, node: str) -> int:
    try:
        return cluster.virtual_size(name, node)
    except ApiError as error:
        raise QuotaError(
            f"Storage {name.storage} gives no size for {name} while it is not in use, and no guest's config has one. "
            f"Attach it to its VM or remove it, or upgrade to Proxmox VE 9.2 ({error})"
        ) from error


def media_size(cluster: Cluster, name: str) -> int:
    """Sum the ISO images and templates on a storage. Unless it is shared, each node has its own, and must be online."""
    storage = cluster.storage(name)
    nodes = [node for node in cluster.nodes if storage.nodes is None or node in storage.nodes]
    readers = cluster.online_with(name)[:1] if storage.shared else nodes
    if not readers:
        raise QuotaError(f"Storage {name} is on no node that is online")
    return sum(volume.size or 0 for node in readers for volume in cluster.volumes(name, node).values())
