# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private storages, and the datasets beneath them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from ..._core.amounts import UNLIMITED
from ..._core.dimensions import DISK
from ..._core.meters import Meter
from ..._policy.boosts import highest
from ..._policy.model import Record
from ..._policy.published import Published
from ..access.snapshot import Snapshot
from ..api.cluster import Cluster, Storage
from .desired import DesiredState

ZFSPOOL = "zfspool"
CONTENT = frozenset({"images", "rootdir"})


def private_datasets(desired: DesiredState) -> Iterator[tuple[Record, str]]:
    """Without `private-storage`, a storage that is named after a pool is the administrator's to make."""
    if place := desired.policy.private_storage:
        for record in desired.policy.records.values():
            if record.private_storage:
                yield record, f"{place.parent}/{record.pool}"


def wanted_storage(desired: DesiredState, record: Record, dataset: str, current: Storage | None) -> Storage | None:
    """None when no node has the dataset: Proxmox would accept the storage all the same."""
    place = desired.policy.private_storage
    nodes = current.nodes if current else None
    if desired.dataset_nodes is not None:
        # A node that did not report may only be down, and its guests still need their storage.
        silent = (nodes or frozenset()).difference(desired.dataset_nodes)
        having = {node for node, users in desired.dataset_nodes.items() if record.account in users}
        if not _allowed(desired, having):
            return None
        nodes = frozenset(_allowed(desired, silent | having))
    elif place and place.nodes:
        nodes = frozenset(place.nodes)
    sparse = bool(place and place.sparse)
    if current:
        return current._replace(content=CONTENT, nodes=nodes, sparse=sparse)
    return Storage(record.pool, ZFSPOOL, CONTENT, nodes, shared=False, disabled=False, sparse=sparse, dataset=dataset)


def dataset_order(desired: DesiredState) -> dict[str, Any]:
    """The arguments for zfs_user_dataset, and the nodes to run it on."""
    place = desired.policy.private_storage
    records = [record for record, _dataset in private_datasets(desired)]
    if not place or not records:
        return {"nodes": []}
    nodes = (place.nodes or ()) if desired.dataset_nodes is None else _allowed(desired, desired.dataset_nodes)
    formerly = {record.account: record.formerly for record in records if record.formerly}
    return {
        "nodes": sorted(nodes),
        "parent": place.parent,
        "users": {record.account: _hard_cap(record, desired) for record in records},
        "names": {record.account: record.pool for record in records},
        "headroom_percent": place.headroom_percent,
        **({"formerly": formerly} if formerly else {}),
    }


def freed_datasets(cluster: Cluster, before: Snapshot, after: Snapshot) -> list[dict[str, Any]]:
    """The datasets of the storages that go, by node and parent."""
    owners = Published(before.pools).holders
    freed: dict[tuple[str, str], dict[str, str]] = {}
    for name, storage in before.storages.items():
        if name not in after.storages and storage.dataset:
            for node in storage.nodes or cluster.nodes:
                freed.setdefault((node, storage.dataset.rpartition("/")[0]), {})[owners[name]] = name
    return [{"node": node, "parent": parent, "names": names} for (node, parent), names in sorted(freed.items())]


def _hard_cap(record: Record, desired: DesiredState) -> float | str:
    """In GiB, before headroom. A boost starts with no provisioning run, so the cap must already allow for it."""
    meter = Meter(DISK, record.pool)
    if (limit := record.limits.of(meter)) is UNLIMITED:
        return "unlimited"
    if boost := highest(record, meter, desired.today) if desired.today else 0:
        return DISK.figure(limit + boost)
    figure: float = record.document.get(DISK.key, {}).get(record.pool, 0)
    return figure


def _allowed(desired: DesiredState, nodes: Collection[str]) -> set[str]:
    place = desired.policy.private_storage
    return set(nodes) & set(place.nodes) if place and place.nodes else set(nodes)
