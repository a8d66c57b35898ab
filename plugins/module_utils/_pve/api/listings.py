# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rows of Proxmox's listings, as types."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..._core.footprint import VolumeId
from . import formats
from .client import Row
from .guests import LXC, QEMU


class Listed(NamedTuple):
    """A guest as the cluster lists it. `name` and `status` lag by up to 10 s, so nothing is counted from them."""

    vmid: int
    type: str
    node: str
    pool: str | None
    name: str | None
    template: bool
    status: str | None
    lock: str | None


class Node(NamedTuple):
    name: str
    online: bool
    cpus: int | None
    memory: int | None


class Storage(NamedTuple):
    name: str
    type: str
    content: frozenset[str]
    nodes: frozenset[str] | None
    shared: bool
    disabled: bool
    sparse: bool
    dataset: str | None

    def on(self, node: str) -> bool:
        return not self.disabled and (self.nodes is None or node in self.nodes)

    @property
    def holds_guests(self) -> bool:
        return bool(self.content & {"images", "rootdir"})


class Volume(NamedTuple):
    size: int | None  # 0 is no bound
    owner: int | None
    content: str

    @property
    def of_a_guest(self) -> bool:
        return self.content in ("images", "rootdir")


class Space(NamedTuple):
    total: int
    free: int


def guests_in(rows: Iterable[Row]) -> dict[int, Listed]:
    return {int(row["vmid"]): _listed(row) for row in rows if row["type"] in (QEMU, LXC)}


def _listed(row: Row) -> Listed:
    pool, name, status, lock = (row.get(key) or None for key in ("pool", "name", "status", "lock"))
    return Listed(int(row["vmid"]), row["type"], row["node"], pool, name, bool(row.get("template")), status, lock)


def nodes_in(rows: Iterable[Row]) -> dict[str, Node]:
    return {
        row["node"]: Node(row["node"], row.get("status") != "offline", row.get("maxcpu"), row.get("maxmem"))
        for row in rows
        if row["type"] == "node"
    }


def storages_in(rows: Iterable[Row]) -> dict[str, Storage]:
    return {
        row["storage"]: Storage(
            name=row["storage"],
            type=row["type"],
            content=frozenset(formats.names(row.get("content", ""))),
            nodes=frozenset(formats.names(row.get("nodes") or "")) or None,
            shared=bool(row.get("shared")),
            disabled=bool(row.get("disable")),
            sparse=bool(row.get("sparse")),
            dataset=row.get("pool") if row["type"] == "zfspool" else None,
        )
        for row in rows
    }


def volumes_in(rows: Iterable[Row]) -> dict[VolumeId, Volume]:
    return {name: _volume(row) for row in rows if (name := formats.volume_id(row["volid"]))}


def _volume(row: Row) -> Volume:
    size = row.get("approximate-size") if row.get("size") is None else row["size"]
    return Volume(None if size is None else int(size), int(row["vmid"]) if row.get("vmid") else None, row["content"])
