# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finding a guest's volumes without paying for everyone else's.

On a file storage Proxmox runs `qemu-img` on each image that it lists, and gives up after 30 s. So there each guest's
volumes are asked for by its VMID. Other storages cost the same either way, and are listed once.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from ..._core.errors import QuotaError
from ..._core.footprint import VolumeId
from .cluster import Cluster
from .listings import Volume, volumes_in
from .observation import once
from .volume_names import is_unlisted, owner_of

# As many images as a file storage can list well within its 30 s.
MOST_IMAGES = 250

ByOwner: TypeAlias = Mapping[int | None, Mapping[VolumeId, Volume]]


class Listing(NamedTuple):
    """One request for a storage's content. Equal ones are sent once."""

    storage: str
    node: str
    vmid: int | None = None  # None: all of it

    def read(self, cluster: Cluster) -> ByOwner:
        return _read(cluster, self)


def listing_for(cluster: Cluster, storage: str, node: str, vmid: int | None) -> Listing:
    """The cheapest listing that has the volumes of this VMID."""
    return Listing(storage, cluster.reader(storage, node), vmid if cluster.storage(storage).slow_to_list else None)


def named_for(
    cluster: Cluster, storage: str, node: str, vmid: int | None, *, survey: bool = False
) -> Mapping[VolumeId, Volume]:
    """The volumes that a VMID owns on a storage. `survey` is for a caller who goes through every guest."""
    everything = surveyed(cluster, storage, node) if survey else None
    return (listing_for(cluster, storage, node, vmid).read(cluster) if everything is None else everything).get(vmid, {})


def find(cluster: Cluster, name: VolumeId, node: str, *, survey: bool = False) -> Volume | None:
    if is_unlisted(name):
        return None
    owner = owner_of(name)
    if owner is None:  # a LUN, or one of a storage that names its volumes in its own way
        return cluster.volumes(name.storage, node).get(name)
    return named_for(cluster, name.storage, node, owner, survey=survey).get(name)


def backups(cluster: Cluster, storage: str, node: str) -> ByOwner:
    return _backups(cluster, storage, cluster.reader(storage, node))


def surveyed(cluster: Cluster, storage: str, node: str) -> ByOwner | None:
    """All that a storage holds, or None if it has too many images for that. It reads every guest to find out."""
    node = cluster.reader(storage, node)
    if cluster.storage(storage).slow_to_list:
        return _whole_if_few(cluster, storage, node)
    return Listing(storage, node).read(cluster)


@once
def _read(cluster: Cluster, listing: Listing) -> ByOwner:
    only = {"vmid": listing.vmid} if listing.vmid else {}
    return _by_owner(cluster.volumes(listing.storage, listing.node, **only))


@once
def _backups(cluster: Cluster, storage: str, node: str) -> ByOwner:
    return _by_owner(cluster.volumes(storage, node, content="backup"))


@once
def _whole_if_few(cluster: Cluster, storage: str, node: str) -> ByOwner | None:
    if _images_in_use(cluster)[cluster.place(storage, node)] > MOST_IMAGES:
        return None
    path = cluster.content_path(storage, node)
    with suppress(QuotaError):  # it may hold many more than guests refer to; any other fault shows again by VMID
        return _by_owner(volumes_in(cluster.client.rows_in_one_try(path, "volid", "content")))
    return None


@once
def _images_in_use(cluster: Cluster) -> Counter[tuple[str, str | None]]:
    found: Counter[tuple[str, str | None]] = Counter()
    for vmid in cluster.listed:
        with suppress(QuotaError):
            if guest := cluster.guest(vmid):
                found.update(cluster.place(each.volume.storage, guest.node) for each in guest.drives if each.volume)
    return found


def _by_owner(volumes: Mapping[VolumeId, Volume]) -> ByOwner:
    owners: dict[int | None, dict[VolumeId, Volume]] = {}
    for name, volume in volumes.items():
        owners.setdefault(volume.owner, {})[name] = volume
    return owners
