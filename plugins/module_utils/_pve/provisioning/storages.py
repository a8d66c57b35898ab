# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private storages, and the ZFS datasets or Ceph pools beneath them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..._core.amounts import UNLIMITED
from ..._core.dimensions import BACKUPS, DISK
from ..._core.findings import some
from ..._core.meters import Meter
from ..._policy.boosts import highest
from ..._policy.grants import BACKUP_STORAGES, DISKS
from ..._policy.model import CEPH, ZFS, Record
from ..access.snapshot import Snapshot
from ..api.cluster import Cluster
from ..api.listings import Storage
from ..api.private_storage import SYSTEMS, System, system_of
from ..store.published import Published
from .desired import DesiredState

CONTENT = frozenset({"images", "rootdir"})
MEDIA_CONTENT = frozenset({"iso", "vztmpl"})


def system_for(desired: DesiredState) -> System:
    place = desired.policy.private_storage
    return SYSTEMS[place.type if place else ZFS]


def private_backings(desired: DesiredState) -> Iterator[tuple[Record, str]]:
    """Name each account's dataset or Ceph pool. Without `private-storage`, those are the administrator's to make."""
    if place := desired.policy.private_storage:
        for record in desired.policy.records.values():
            if record.private_storage:
                yield record, f"{place.parent}/{record.pool}" if place.parent else record.pool


def wanted_storage(desired: DesiredState, record: Record, backing: str, current: Storage | None) -> Storage | None:
    """Define a private storage, unless no node has its dataset or Ceph pool. Proxmox would not check that."""
    place, system, reports = desired.policy.private_storage, system_for(desired), desired.dataset_nodes
    having = {node for node, users in (reports or {}).items() if record.account in users}
    if reports is not None and not _allowed_nodes(desired, having):
        return None
    nodes = current.nodes if current else None
    if reports is not None and not system.shared:
        # A node that did not report may only be down, and its guests still need their storage.
        silent = (nodes or frozenset()).difference(reports)
        nodes = frozenset(_allowed_nodes(desired, silent | having))
    elif place and place.nodes:
        nodes = frozenset(place.nodes)
    sparse = bool(place and place.sparse)
    if current:
        return current._replace(content=CONTENT, nodes=nodes, sparse=sparse)
    return Storage(record.pool, system.storage_type, CONTENT, nodes, system.shared, False, sparse, backing)


def media_storages(desired: DesiredState) -> Iterator[tuple[Record, Storage]]:
    """Define each account's storage for uploads. Without `private-media`, those are the administrator's to make."""
    if place := desired.policy.private_media:
        nodes, mountpoint = frozenset(place.nodes or ()) or None, place.mountpoint or ""
        for record in desired.policy.records.values():
            if name := record.private_media:
                storage = Storage(name, "dir", MEDIA_CONTENT, nodes, place.shared, False, False, None)
                yield record, storage._replace(path=f"{place.path}/{name}", mountpoint=mountpoint)


def backup_warnings(desired: DesiredState, storages: Mapping[str, Storage]) -> Iterator[str]:
    """Warn about self-service records that allow backups and give them nowhere to go."""
    usable = {name for name, storage in storages.items() if "backup" in storage.content}
    accounts = [
        record.account
        for record in desired.policy.records.values()
        if record.limits.of(Meter(BACKUPS)) != 0 and not (record.gated or record.locked)
        if usable.isdisjoint((*DISKS.targets_of(record), *BACKUP_STORAGES.targets_of(record)))
    ]
    if accounts:
        fix = "Name one in `backup-storages`"
        yield f"{some(accounts)}: the record allows `backups`, and grants no storage that takes them. {fix}"


def hard_cap_arguments(desired: DesiredState) -> dict[str, Any]:
    """The arguments for zfs_user_dataset or ceph_user_pool, and the nodes to run it on."""
    place = desired.policy.private_storage
    records = [record for record, _backing in private_backings(desired)]
    if not place or not records:
        return {"nodes": []}
    nodes = (place.nodes or ()) if desired.dataset_nodes is None else _allowed_nodes(desired, desired.dataset_nodes)
    formerly = {record.account: record.formerly for record in records if record.formerly}
    # When a boost ends, its account may be left with more than its limit. That fails no run.
    boosted = [record.account for record in records if record.boosts]
    optional = {"parent": place.parent, "formerly": formerly, "keep_used": boosted}
    return {
        "nodes": sorted(nodes),
        "users": {record.account: _hard_cap(record, desired) for record in records},
        "names": {record.account: record.pool for record in records},
        "headroom_percent": place.headroom_percent,
        **{name: value for name, value in optional.items() if value},
    }


def hard_caps_to_set(desired: DesiredState) -> dict[str, Any]:
    """The module's return values `datasets` and `ceph_pools`, of which at most one has nodes."""
    key = "ceph_pools" if system_for(desired) is SYSTEMS[CEPH] else "datasets"
    return {"datasets": {"nodes": []}, "ceph_pools": {"nodes": []}, key: hard_cap_arguments(desired)}


def hard_caps_to_remove(cluster: Cluster, before: Snapshot, after: Snapshot) -> dict[str, Any]:
    """The module's return values for what lay beneath the storages that go. Datasets are by node and parent."""
    owners = Published(before.pools).holders
    datasets: dict[tuple[str, str], dict[str, str]] = {}
    ceph_pools = {}
    for name, storage in before.storages.items():
        if name in after.storages or not storage.backing:
            continue
        if system_of(storage.type) is SYSTEMS[CEPH]:
            ceph_pools[owners[name]] = name
            continue
        for node in storage.nodes or cluster.nodes:
            datasets.setdefault((node, storage.backing.rpartition("/")[0]), {})[owners[name]] = name
    rows = [{"node": node, "parent": parent, "names": names} for (node, parent), names in sorted(datasets.items())]
    return {"freed_datasets": rows, "freed_ceph_pools": ceph_pools}


def _hard_cap(record: Record, desired: DesiredState) -> float | str:
    """Give the cap in GiB, before headroom. It includes future boosts, which start with no provisioning run."""
    meter = Meter(DISK, record.pool)
    if (limit := record.limits.of(meter)) is UNLIMITED:
        return "unlimited"
    if boost := highest(record, meter, desired.today) if desired.today else 0:
        return DISK.figure(limit + boost)
    figure: float = record.document.get(DISK.key, {}).get(record.pool, 0)
    return figure


def _allowed_nodes(desired: DesiredState, nodes: Collection[str]) -> set[str]:
    place = desired.policy.private_storage
    return set(nodes) & set(place.nodes) if place and place.nodes else set(nodes)
