# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private storages, and the datasets beneath them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from ..._core.dimensions import DISK
from ..._policy.model import Record
from ..api.cluster import Storage
from .intent import Intent

ZFSPOOL = "zfspool"
CONTENT = frozenset({"images", "rootdir"})


def private_datasets(intent: Intent) -> Iterator[tuple[Record, str]]:
    """Without `private-storage`, a storage that is named after a pool is the administrator's to make."""
    if place := intent.policy.private_storage:
        for record in intent.policy.records.values():
            if record.private_storage:
                yield record, f"{place.parent}/{record.pool}"


def wanted_storage(intent: Intent, record: Record, dataset: str, current: Storage | None) -> Storage | None:
    """None when no node has the dataset: Proxmox would accept the storage all the same."""
    place = intent.policy.private_storage
    nodes = current.nodes if current else None
    if intent.dataset_nodes is not None:
        # A node that did not report may only be down, and its guests still need their storage.
        silent = (nodes or frozenset()).difference(intent.dataset_nodes)
        having = {node for node, users in intent.dataset_nodes.items() if record.account in users}
        if not _allowed(intent, having):
            return None
        nodes = frozenset(_allowed(intent, silent | having))
    elif place and place.nodes:
        nodes = frozenset(place.nodes)
    sparse = bool(place and place.sparse)
    if current:
        return current._replace(content=CONTENT, nodes=nodes, sparse=sparse)
    return Storage(record.pool, ZFSPOOL, CONTENT, nodes, shared=False, disabled=False, sparse=sparse, dataset=dataset)


def dataset_order(intent: Intent) -> dict[str, Any]:
    """The arguments for zfs_user_dataset, and the nodes to run it on."""
    place = intent.policy.private_storage
    records = [record for record, _dataset in private_datasets(intent)]
    if not place or not records:
        return {"nodes": []}
    nodes = (place.nodes or ()) if intent.dataset_nodes is None else _allowed(intent, intent.dataset_nodes)
    return {
        "nodes": sorted(nodes),
        "parent": place.parent,
        "users": {record.account: record.document[DISK.key][record.pool] for record in records},
        "names": {record.account: record.pool for record in records},
        "headroom_percent": place.headroom_percent,
    }


def _allowed(intent: Intent, nodes: Collection[str]) -> set[str]:
    place = intent.policy.private_storage
    return set(nodes) & set(place.nodes) if place and place.nodes else set(nodes)
