# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Record a guest's footprint before its node's maintenance, and count that while the node is offline."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..._core.errors import QuotaError
from ..._core.footprint import VolumeId
from ..api.cluster import Cluster
from ..api.guests import Guest, cores, hardware_settings
from ..store.maintenance import in_maintenance
from . import snapshots
from .allocation import Allocation


def footprint_of(cluster: Cluster, allocation: Allocation, guest: Guest) -> dict[str, Any]:
    """A guest's footprint. What has no bound gets the size that it is charged, which only its node can tell."""
    cpus = {"cores": str(cluster.size_of(guest.node)[0])}
    configs = [hardware_settings(config) | ({} if cores(guest.type, config) else cpus) for config in guest.configs]
    (bounded, *_pending) = allocation.footprints(cluster, 0)
    return {
        "type": guest.type,
        "configs": configs,
        "volumes": {str(name): size for name, size in bounded.volumes.items()},
        "running": allocation.running,
        "snapshots": snapshots.count(guest.type, snapshots.names_of(cluster, guest)),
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
    running, taken = bool(stored["running"]), int(stored.get("snapshots", 0))
    return Allocation(vmid, listed.node, guest, volumes, running, published=True, snapshots=taken)
