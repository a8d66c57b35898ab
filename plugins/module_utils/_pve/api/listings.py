# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rows of Proxmox's listings, as types."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..._core.errors import QuotaError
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


class MalformedReplyError(QuotaError):
    def __init__(self, key: str, value: object) -> None:
        super().__init__(f"Proxmox's reply is malformed: its {key} is {value!r:.80}")


def number(row: Row, key: str, default: int | None = None) -> int:
    """Perl gives a number as text now and then."""
    value = default if row.get(key) is None else row[key]
    if isinstance(value, int | float) or (isinstance(value, str) and value.isdecimal()):
        return int(value)
    raise MalformedReplyError(key, value)


def text(row: Row, key: str, default: str | None = "") -> str:
    """With no default, the key must be there."""
    value = default if row.get(key) is None else row[key]
    if isinstance(value, str | int):
        return str(value)
    raise MalformedReplyError(key, value)


def members_in(pools: Sequence[Row]) -> list[Row]:
    members = pools[0]["members"] if len(pools) == 1 else None
    if not isinstance(members, list) or not all(isinstance(member, dict) for member in members):
        raise MalformedReplyError("list of members", members)
    return members


def guests_in(rows: Iterable[Row]) -> dict[int, Listed]:
    return {number(row, "vmid"): _listed(row) for row in rows if text(row, "type", None) in (QEMU, LXC)}


def _listed(row: Row) -> Listed:
    pool, name, status, lock = (text(row, key) or None for key in ("pool", "name", "status", "lock"))
    node, template = text(row, "node", None), bool(row.get("template"))
    return Listed(number(row, "vmid"), row["type"], node, pool, name, template, status, lock)


def nodes_in(rows: Iterable[Row]) -> dict[str, Node]:
    return {node.name: node for node in (_node(row) for row in rows if row["type"] == "node")}


def _node(row: Row) -> Node:
    cpus, memory = number(row, "maxcpu", 0), number(row, "maxmem", 0)
    return Node(text(row, "node", None), row.get("status") != "offline", cpus or None, memory or None)


def storages_in(rows: Iterable[Row]) -> dict[str, Storage]:
    return {
        text(row, "storage"): Storage(
            name=text(row, "storage"),
            type=text(row, "type"),
            content=frozenset(formats.names(text(row, "content"))),
            nodes=frozenset(formats.names(text(row, "nodes"))) or None,
            shared=bool(row.get("shared")),
            disabled=bool(row.get("disable")),
            sparse=bool(row.get("sparse")),
            dataset=row.get("pool") if row["type"] == "zfspool" else None,
        )
        for row in rows
    }


def volumes_in(rows: Iterable[Row]) -> dict[VolumeId, Volume]:
    return {name: _volume(row) for row in rows if (name := formats.volume_id(text(row, "volid")))}


def _volume(row: Row) -> Volume:
    size = next((number(row, key) for key in ("size", "approximate-size") if row.get(key) is not None), None)
    return Volume(size, number(row, "vmid", 0) or None, text(row, "content"))
