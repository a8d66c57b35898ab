# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Nodes in planned maintenance, and the footprints that were published for their guests.

They are in the comments of the pools `uq/nodes/maintenance-<part>-<node>`, which a pipeline can read and cannot
change. A node is in maintenance for as long as it has such a pool, whatever that says.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._policy.model import NODES_POOL
from ..api.cluster import Cluster
from ..api.observation import once
from . import comments, pools

SUBJECT = "maintenance"
VERSION = 1
_POOL = re.compile(rf"{NODES_POOL}/{SUBJECT}-(?P<part>\d{{1,6}})-(?P<node>[^/]+)")
_LONGEST_ON_THE_WIRE = 48_000  # Proxmox 8.1 to 8.3 take a request of 64 KiB


@dataclass(frozen=True)
class Maintenance:
    node: str
    since: int | None = None  # None: the stored line is damaged, or from a newer release
    footprints: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)  # by VMID, as they are stored
    pools: tuple[str, ...] = ()
    backups: Mapping[int, int] | None = None  # by VMID, how many the node's own storages have. None: not known

    def lines(self) -> dict[str, str]:
        """Pool -> the line that stores its part of the footprints."""
        facts = {"version": VERSION, "since": self.since}
        tables = {"guests": self.footprints, **({} if self.backups is None else {"backups": self.backups})}
        return {
            f"{NODES_POOL}/{SUBJECT}-{number}-{self.node}": comments.encode(SUBJECT, {**facts, **part})
            for number, part in enumerate(_in_parts(tables))
        }


@once
def in_maintenance(cluster: Cluster) -> Mapping[str, Maintenance]:
    """Read the maintenance of each node that has one."""
    found: dict[str, Maintenance] = {}
    # Parts are rewritten in rising order, so of two footprints for one guest that of the lower part is the newer.
    for match in sorted(filter(None, map(_POOL.fullmatch, cluster.comments)), key=lambda match: -int(match["part"])):
        node, part = match["node"], _decode(match["node"], cluster.comments[match[0]])
        known = found.get(node, Maintenance(node, backups={}))
        backups = None if known.backups is None or part.backups is None else {**known.backups, **part.backups}
        footprints = {**known.footprints, **part.footprints}
        found[node] = Maintenance(node, part.since, footprints, (match[0], *known.pools), backups)
    return found


def _decode(node: str, comment: str) -> Maintenance:
    def parse(payload: Mapping[str, Any]) -> Maintenance | None:
        footprints = {int(vmid): each for vmid, each in payload["guests"].items()}
        backups = {int(vmid): int(each) for vmid, each in payload["backups"].items()} if "backups" in payload else None
        part = Maintenance(node, int(payload["since"]), footprints, backups=backups)
        return part if payload["version"] == VERSION else None

    return comments.read_if_intact(comment, SUBJECT, parse) or Maintenance(node)


def _in_parts(tables: Mapping[str, Mapping[int, Any]]) -> Iterator[dict[str, dict[str, Any]]]:
    """Split tables that go by VMID. There is at least one part, and each is small enough for one request."""
    part: dict[str, dict[str, Any]] = {name: {} for name in tables}
    length = 0
    for name, table in tables.items():
        for vmid, entry in sorted(table.items()):
            more = pools.wire_length(json.dumps({vmid: entry}))
            if length and length + more > _LONGEST_ON_THE_WIRE:
                yield part
                part, length = {name: {} for name in tables}, 0
            part[name][str(vmid)], length = entry, length + more
    yield part
