# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rows of Proxmox's listings, as types."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..._core.amounts import KIB, MIB
from ..._core.errors import QuotaError
from ..._core.footprint import VolumeId
from . import formats
from .client import Row, path_of
from .guests import LXC, QEMU, X86_64, Guest
from .private_storage import backing_of

# Proxmox allocates in KiB, and these storage types round a new block volume up further.
_GRANULARITY = {"zfspool": MIB, "zfs": MIB, "rbd": MIB, "lvm": 4 * MIB, "lvmthin": 4 * MIB}
FILE_STORAGES = ("btrfs", "cephfs", "cifs", "dir", "glusterfs", "nfs")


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
    ha_state: str | None = None  # None unless HA manages it
    uptime: int | None = None  # None unless it runs. It lags too

    @property
    def started_by_ha(self) -> bool:
        """Whether HA runs it or is about to, which can take minutes after the request to start it has ended."""
        return self.ha_state in ("started", "request_start", "request_start_balance")


class Node(NamedTuple):
    name: str
    online: bool
    cpus: int | None
    memory: int | None
    arch: str = X86_64


class Storage(NamedTuple):
    name: str
    type: str
    content: frozenset[str]
    nodes: frozenset[str] | None
    shared: bool
    disabled: bool
    sparse: bool
    backing: str | None  # its dataset or Ceph pool, if it has one that can be capped
    volume_chains: bool = False  # its snapshots are chains of qcow2 images
    path: str = ""  # of a directory
    mountpoint: str = ""  # what must be mounted for that directory to be used

    def on(self, node: str) -> bool:
        return not self.disabled and (self.nodes is None or node in self.nodes)

    @property
    def holds_guests(self) -> bool:
        return bool(self.content & {"images", "rootdir"})

    @property
    def slow_to_list(self) -> bool:
        """Whether Proxmox runs `qemu-img` on each image that it lists there."""
        return self.type in FILE_STORAGES or self.volume_chains

    def rounded(self, size: int, kind: str) -> int:
        """The size that a volume gets when a guest of this type asks for `size`."""
        subvolume = kind == LXC and self.type == "zfspool"
        return size + -size % (KIB if subvolume else _GRANULARITY.get(self.type, KIB))


class Volume(NamedTuple):
    size: int | None  # 0 is no bound. None: the storage does not tell, as of a qcow2 image on LVM that is not in use
    owner: int | None
    content: str
    approximate_size: int | None = None  # given in place of `size`, and a little more than that
    created: int = 0  # of a backup
    protected: bool = False  # a backup that cannot be removed

    @property
    def of_a_guest(self) -> bool:
        return self.content in ("images", "rootdir")


class StorageSpace(NamedTuple):
    total: int
    free: int


class MalformedReplyError(QuotaError):
    def __init__(self, key: str, value: object) -> None:
        super().__init__(f"Proxmox's reply is malformed: its {key} is {value!r:.80}")


def guest_path(guest: Guest | Listed, *more: str) -> str:
    return path_of("nodes", guest.node, guest.type, guest.vmid, *more)


def number(row: Row, key: str, default: int | None = None) -> int:
    """Read a whole number, which Perl gives as text now and then."""
    value = default if row.get(key) is None else row[key]
    if isinstance(value, int | float) or (isinstance(value, str) and value.isdecimal()):
        return int(value)
    raise MalformedReplyError(key, value)


def text(row: Row, key: str, default: str | None = "") -> str:
    """Read a text. With no default, the key must be there."""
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
    keys = ("pool", "name", "status", "lock", "hastate")
    pool, name, status, lock, ha_state = (text(row, key) or None for key in keys)
    node, template = text(row, "node", None), bool(row.get("template"))
    uptime = None if status in (None, "stopped", "unknown") else number(row, "uptime", 0)
    return Listed(number(row, "vmid"), row["type"], node, pool, name, template, status, lock, ha_state, uptime)


def nodes_in(rows: Iterable[Row]) -> dict[str, Node]:
    return {node.name: node for node in (_node(row) for row in rows if row["type"] == "node")}


def _node(row: Row) -> Node:
    cpus, memory = number(row, "maxcpu", 0), number(row, "maxmem", 0)
    online, arch = row.get("status") != "offline", text(row, "host-arch", X86_64)
    return Node(text(row, "node", None), online, cpus or None, memory or None, arch)


def storages_in(rows: Iterable[Row]) -> dict[str, Storage]:
    return {
        text(row, "storage"): Storage(
            name=text(row, "storage"),
            type=text(row, "type"),
            content=frozenset(formats.names(text(row, "content"))),
            nodes=frozenset(formats.names(text(row, "nodes"))) or None,
            shared=bool(row.get("shared")) or row["type"] == "rbd",
            disabled=bool(row.get("disable")),
            sparse=bool(row.get("sparse")),
            backing=backing_of(row),
            volume_chains=bool(row.get("snapshot-as-volume-chain")),
            path=text(row, "path"),
            mountpoint=text(row, "is_mountpoint"),
        )
        for row in rows
    }


def volumes_in(rows: Iterable[Row]) -> dict[VolumeId, Volume]:
    return {name: _volume(row) for row in rows if (name := formats.volume_id(text(row, "volid")))}


def _volume(row: Row) -> Volume:
    size, approximate = (None if row.get(key) is None else number(row, key) for key in ("size", "approximate-size"))
    owner, content = number(row, "vmid", 0) or None, text(row, "content")
    created = number(row, "ctime", 0) if content == "backup" else 0
    return Volume(size, owner, content, approximate, created, bool(row.get("protected")))
