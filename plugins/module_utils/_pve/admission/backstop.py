# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The free space of a private storage, so that a clear denial comes before ZFS's refusal."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..._core.amounts import MIB, excess
from ..._core.dimensions import DISK
from ..._core.meters import Meter, on_node
from ..._core.verdict import Violation, number
from ..._policy.model import Record
from ..cluster import Cluster
from ..guests import LXC
from ..pricing.price import Price

# What a thick zvol with 16k blocks reserves on a single disk or a mirror. Raidz takes more: ZFS has the last word.
_RESERVED_PER_BYTE = 1.016
_RESERVED_PER_VOLUME = 3 * MIB


def out_of_space(cluster: Cluster, record: Record, price: Price) -> Iterator[Violation]:
    name = record.private_storage
    if name is None or not any(meter.dimension is DISK and meter.item == name for meter in price.growth):
        return
    storage = cluster.storage(name)
    meter = Meter(DISK, name)
    if price.changes:
        wanted = {after.node: _thick_growth(price, name) for _before, after in price.changes}
    else:  # plain resources fit if they fit on any node that they may go to
        nodes = price.nodes or [node.name for node in cluster.nodes.values() if node.online and storage.on(node.name)]
        roomiest = max(nodes, key=lambda node: cluster.space(name, node).free, default=None)
        wanted = {roomiest: [price.growth[meter]]} if roomiest else {}
    for node, sizes in wanted.items():
        if not storage.on(node):
            absent = f"{record.user}: the private storage {name} is not on node {node}"
            yield Violation(dimension=meter.name, scope=on_node(node), message=f"{absent}: use another node")
            continue
        thick = sizes if storage.type == "zfspool" and not storage.sparse else []
        needed = sum(math.ceil(size * _RESERVED_PER_BYTE) + _RESERVED_PER_VOLUME for size in thick)
        total, free = cluster.space(name, node)
        if needed > free or free == 0:
            why = (
                f"{number(meter, sum(thick))} GiB of thick disk reserve {number(meter, needed)} GiB with ZFS's overhead"
                if thick
                else "it is full"
            )
            yield Violation(
                dimension=meter.name,
                scope=f"storage:{node}",
                limit=DISK.figure(total),
                used=DISK.figure(total - free),
                held=0,
                requested=DISK.figure(needed),
                message=f"{record.user}: storage {name} on node {node} has {number(meter, free)} GiB free, and {why}. "
                "Ask for less, remove snapshots, or raise `headroom-percent` under `private-storage`",
            )


def _thick_growth(price: Price, storage: str) -> list[int]:
    """A container's subvolume reserves nothing."""
    sizes = []
    for before, after in price.changes:
        had = {name: size for change in price.changes for name, size in change.before.volumes.items()}
        grown = excess(after.volumes, had if before.node == after.node else {})
        sizes += [
            size
            for name, size in grown.items()
            if name.storage == storage and after.kind != LXC and "subvol-" not in name.name
        ]
    return sizes
