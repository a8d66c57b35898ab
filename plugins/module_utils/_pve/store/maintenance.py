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
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..._core.errors import QuotaError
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

    def lines(self) -> dict[str, str]:
        """Pool -> the line that stores its part of the footprints."""
        facts = {"version": VERSION, "since": self.since}
        return {
            f"{NODES_POOL}/{SUBJECT}-{number}-{self.node}": comments.encode(SUBJECT, {**facts, "guests": part})
            for number, part in enumerate(_in_parts(self.footprints))
        }


@once
def in_maintenance(cluster: Cluster) -> Mapping[str, Maintenance]:
    """By node."""
    found: dict[str, Maintenance] = {}
    # Parts are rewritten in rising order, so of two footprints for one guest that of the lower part is the newer.
    for match in sorted(filter(None, map(_POOL.fullmatch, cluster.comments)), key=lambda match: -int(match["part"])):
        known = found.get(match["node"], Maintenance(match["node"]))
        since, footprints = _decode(cluster.comments[match[0]])
        found[known.node] = Maintenance(known.node, since, {**known.footprints, **footprints}, (match[0], *known.pools))
    return found


def _decode(comment: str) -> tuple[int | None, dict[int, Mapping[str, Any]]]:
    def parse(payload: Mapping[str, Any]) -> tuple[int, dict[int, Mapping[str, Any]]] | None:
        footprints = {int(vmid): each for vmid, each in payload["guests"].items()}
        return (int(payload["since"]), footprints) if payload["version"] == VERSION else None

    with suppress(QuotaError):
        return comments.read(comment, SUBJECT, parse) or (None, {})
    return None, {}


def _in_parts(footprints: Mapping[int, Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """At least one, and each small enough for one request."""
    part: dict[str, Any] = {}
    length = 0
    for vmid, footprint in sorted(footprints.items()):
        more = pools.wire_length(json.dumps({vmid: footprint}))
        if part and length + more > _LONGEST_ON_THE_WIRE:
            yield part
            part, length = {}, 0
        part[str(vmid)], length = footprint, length + more
    yield part
