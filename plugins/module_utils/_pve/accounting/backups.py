# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finding backups, on every storage of every node."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

from ..._core.amounts import add
from ..._core.errors import QuotaError
from ..._core.footprint import VolumeId
from ..api import volumes
from ..api.cluster import Cluster
from ..api.listings import Volume, volumes_in
from ..api.observation import once
from ..api.optional_reads import read_in_time
from ..store.maintenance import in_maintenance


class BackupsUnknownError(QuotaError):
    """All else about the guest can still be known."""


class BackupPlace(NamedTuple):
    storage: str
    node: str


class Survey(NamedTuple):
    """What could be learned of all backups without a wait."""

    found: Mapping[int, Mapping[VolumeId, tuple[str, Volume]]]  # by VMID, each with a node that can reach it
    complete: bool  # if not, any VMID may have more


def count(cluster: Cluster, vmid: int) -> int:
    """Count a guest's backups. What cannot be listed is an error, and never none."""
    try:
        cluster.permissions.require({f"/vms/{vmid}": ["VM.Backup"]}, f"count the backups of guest {vmid}")
        places = (place for place in _places(cluster) if not _is_published(cluster, place))
        listed = {name for place in places for name in _listed(cluster, place).get(vmid, {})}
        return len(listed) + sum(counts.get(vmid, 0) for counts in _published(cluster).values())
    except QuotaError as error:
        raise BackupsUnknownError(str(error)) from error


def of_vmids(cluster: Cluster, vmids: Collection[int]) -> tuple[dict[tuple[VolumeId, str], Volume], list[str]]:
    """List these VMIDs' backups, each with a node that can reach it, and say which storages could not be listed."""
    found: dict[tuple[VolumeId, str], Volume] = {}
    problems = []
    for place in _places(cluster) if vmids else ():
        try:
            listing = _listed(cluster, place)
        except QuotaError as error:
            problems.append(str(error))
        else:
            found |= {(name, place.node): each for vmid in vmids for name, each in listing.get(vmid, {}).items()}
    return found, problems


def on_own_storages(cluster: Cluster, node: str) -> dict[int, int] | None:
    """By VMID, how many backups only this node can list. None if that is not known."""
    own = (place for place in _places(cluster) if place.node == node and not cluster.storage(place.storage).shared)
    try:
        cluster.permissions.require({"/vms/*": ["VM.Backup"]}, "see backups")
        return add({vmid: len(found) for vmid, found in _listed(cluster, place).items() if vmid} for place in own)
    except QuotaError:
        return None


@once
def _published(cluster: Cluster) -> dict[str, Mapping[int, int]]:
    """For each node that is offline for planned maintenance, what `on_own_storages` gave before it went down."""
    return {
        node: each.backups
        for node, each in in_maintenance(cluster).items()
        if each.backups is not None and node in cluster.nodes and not cluster.nodes[node].online
    }


def _is_published(cluster: Cluster, place: BackupPlace) -> bool:
    return place.node in _published(cluster) and not cluster.storage(place.storage).shared


@once
def survey(cluster: Cluster) -> Survey:
    """List backups for a create or a delete, which a storage that is down must neither stop nor hold up."""
    places = _places(cluster)
    listings = read_in_time({place: partial(_listed_in_one_try, cluster, place) for place in places})
    found: dict[int, dict[VolumeId, tuple[str, Volume]]] = {}
    for place, listing in listings.items():
        for name, volume in listing.items():
            if volume.owner:
                found.setdefault(volume.owner, {})[name] = place.node, volume
    return Survey(found, complete=len(listings) == len(places))


def survey_requests(cluster: Cluster) -> int:
    """Count the listings that a survey takes."""
    return len(_places(cluster))


@once
def _places(cluster: Cluster) -> list[BackupPlace]:
    """List where backups can be. A node's own storage is among them even while that node is offline."""
    places = []
    for name, storage in cluster.storages.items():
        nodes = [node for node in cluster.nodes if "backup" in storage.content and storage.on(node)]
        if nodes and storage.shared:
            nodes = (cluster.online_with(name) or nodes)[:1]
        places += [BackupPlace(name, node) for node in nodes]
    return places


def _listed(cluster: Cluster, place: BackupPlace) -> volumes.ByOwner:
    _require_sight(cluster, place)
    return volumes.backups(cluster, *place)


def _listed_in_one_try(cluster: Cluster, place: BackupPlace) -> Mapping[VolumeId, Volume]:
    _require_sight(cluster, place)
    cluster.permissions.require({"/vms/*": ["VM.Backup"]}, "see backups")
    rows = cluster.client.rows_in_one_try(cluster.content_path(*place), "volid", "content", content="backup")
    return volumes_in(rows)


def _require_sight(cluster: Cluster, place: BackupPlace) -> None:
    cluster.online(place.node, f", so the backups on its storage {place.storage} cannot be counted")
    # Without this privilege the listing is a 200 with the backups left out.
    cluster.permissions.require({f"/storage/{place.storage}": ["Datastore.AllocateSpace"]}, "count backups")
