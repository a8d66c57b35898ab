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
from urllib.parse import quote

from ..._core.errors import QuotaError
from ..._core.footprint import VolumeId
from ..._policy.model import NODES_POOL
from ..api.cluster import Cluster
from ..api.guests import Guest, cores, hardware_settings
from ..api.observation import once
from ..store import comments
from .allocation import Allocation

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


def footprint_of(cluster: Cluster, allocation: Allocation, guest: Guest) -> dict[str, Any]:
    """What has no bound gets the one that it is charged, which only its node can tell."""
    cpus = {"cores": str(cluster.size_of(guest.node)[0])}
    configs = [hardware_settings(config) | ({} if cores(guest.type, config) else cpus) for config in guest.configs]
    (bounded, *_pending) = allocation.footprints(cluster, 0)
    return {
        "type": guest.type,
        "configs": configs,
        "volumes": {str(name): size for name, size in bounded.volumes.items()},
        "running": allocation.running,
    }


def published(cluster: Cluster, vmid: int) -> Allocation | None:
    """A guest as it was published, if it cannot be read as it is now. None for all others."""
    listed = cluster.listed[vmid]
    node = cluster.nodes.get(listed.node)
    if node is None or node.online or listed.node not in in_maintenance(cluster):
        return None
    with suppress(AttributeError, IndexError, KeyError, OverflowError, TypeError, ValueError):
        stored = in_maintenance(cluster)[listed.node].footprints[vmid]
        if stored["type"] == listed.type:
            return _allocation(cluster, vmid, stored)
    raise QuotaError(
        f"Node {listed.node} is offline, and its maintenance has no footprint of guest {vmid} that can be read. "
        "Bring the node back, and run the playbook userquota.core.maintenance again"
    )


def _allocation(cluster: Cluster, vmid: int, stored: Mapping[str, Any]) -> Allocation:
    listed = cluster.listed[vmid]
    configs = [{key: str(value) for key, value in config.items()} for config in stored["configs"]]
    guest = Guest(vmid, listed.type, listed.node, configs[-1], configs[0], cluster.arch_of(listed.node))
    volumes = {VolumeId(*name.split(":", 1)): max(int(size), 1) for name, size in stored["volumes"].items()}
    return Allocation(vmid, listed.node, guest, volumes, bool(stored["running"]), published=True)


def _decode(comment: str) -> tuple[int | None, dict[int, Mapping[str, Any]]]:
    with suppress(QuotaError, AttributeError, KeyError, OverflowError, TypeError, ValueError):
        line = comments.decode(comment)
        if line and line.subject == SUBJECT and line.payload["version"] == VERSION:
            return int(line.payload["since"]), {int(vmid): each for vmid, each in line.payload["guests"].items()}
    return None, {}


def _in_parts(footprints: Mapping[int, Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """At least one, and each small enough for one request."""
    part: dict[str, Any] = {}
    length = 0
    for vmid, footprint in sorted(footprints.items()):
        more = len(quote(json.dumps({vmid: footprint}), safe=""))
        if part and length + more > _LONGEST_ON_THE_WIRE:
            yield part
            part, length = {}, 0
        part[str(vmid)], length = footprint, length + more
    yield part
