# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One observation of the cluster. Each thing is read when it is first needed, and only once."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime
from functools import partial

from ..._core.errors import QuotaError
from ..._core.footprint import VolumeId
from ..._core.grouping import grouped
from . import consistency, formats, listings
from .client import BATCH, Client, Row, path_of, unless_missing
from .guests import X86_64, Config, Guest
from .listings import Listed, Node, Storage, StorageSpace, Volume, guest_path, number, text
from .observation import Observation, once
from .privileges import Permissions

_JOBS = ("vzdump", "startall", "migrateall", "suspendall", "bulk-start", "bulk-migrate", "bulk-suspend", "imgcopy")
# An open console is a task too, but changes nothing.
_CONSOLE_TASKS = ("vncproxy", "termproxy", "spiceproxy")


class InactiveStorageError(QuotaError):
    """A storage is not active, such as a ZFS storage whose dataset is missing."""


class Cluster(Observation):
    def __init__(self, client: Client, permissions: Permissions | None = None, after: str | None = None) -> None:
        """`after` is a pool that was just created. Whichever nodes answer, all that was written before it is seen."""
        super().__init__()
        self._after = after
        self.client = client
        self._permissions = permissions
        self._readers: dict[str, str] = {}
        self._now: int | None = None
        self._storages: Mapping[str, Storage] | None = None

    def anew(self, *, now: int | None = None, after: str | None = None) -> Cluster:
        """Begin the next observation. It keeps what seldom changes: the token's privileges, and storages' definitions.

        `now` is a time that was just read.
        """
        cluster = Cluster(self.client, self.permissions, after)
        cluster._now, cluster._storages = now, self._storages
        return cluster

    def prefetch(self, reads: Iterable[Callable[[], object]], batch: int = BATCH) -> None:
        """Make these reads side by side, `batch` on each connection. One that fails raises when it is asked for."""

        def attempt(read: Callable[[], object]) -> None:
            with contextlib.suppress(QuotaError):
                read()

        self.client.each(attempt, reads, batch)

    def prefetch_guests(self, vmids: Iterable[int]) -> None:
        self.prefetch(partial(self.guest, vmid) for vmid in vmids)

    @property
    @once
    def permissions(self) -> Permissions:
        return self._permissions or Permissions(self.client)

    @property
    @once
    def now(self) -> int:
        """The time by the node that answers, since the clocks of runners may be wrong."""
        self.permissions.require({"/nodes/*": ["Sys.Audit"]}, "read the cluster's time")
        return self._now or number(self.client.row("/nodes/localhost/time", "time"), "time")

    @property
    def today(self) -> date:
        return datetime.fromtimestamp(self.now, UTC).date()

    @property
    @once
    def comments(self) -> Mapping[str, str]:
        """Each pool's comment: records, cluster-wide policy, host settings and holds, all as of one moment."""
        self.permissions.require_beneath("/pool", ["Pool.Audit"], "read records and holds")
        return self._listings_after(self._after).comments if self._after else consistency.read_comments(self.client)

    @once
    def _listings_after(self, poolid: str) -> consistency.Listings:
        return consistency.read_after(self.client, poolid)

    @property
    @once
    def _resources(self) -> tuple[Mapping[int, Listed], Mapping[str, Node]]:
        self.permissions.require({"/vms/*": ["VM.Audit"], "/pool/*": ["Pool.Audit"]}, "list guests")
        rows = self._listings_after(self._after).resources if self._after else consistency.read_resources(self.client)
        nodes = listings.nodes_in(rows)
        if not nodes:
            raise QuotaError("Proxmox lists no node at all, so its list of guests cannot be trusted")
        return listings.guests_in(rows), nodes

    @property
    def listed(self) -> Mapping[int, Listed]:
        return self._resources[0]

    @property
    def nodes(self) -> Mapping[str, Node]:
        return self._resources[1]

    @property
    def online_nodes(self) -> list[str]:
        """The names of those that are online. A guest can be listed on a node that has left, and is not in `nodes`."""
        return [name for name, node in self.nodes.items() if node.online]

    @property
    def pooled(self) -> list[int]:
        """The guests that are in a pool."""
        return [vmid for vmid, guest in self.listed.items() if guest.pool]

    @property
    @once
    def _pools(self) -> Mapping[str | None, list[int]]:
        return grouped((guest.pool, vmid) for vmid, guest in sorted(self.listed.items()))

    @property
    @once
    def next_vmid(self) -> int:
        return formats.whole(self.client.text("/cluster/nextid"), "The next VMID that Proxmox gave")

    def members(self, pool: str) -> list[int]:
        return self._pools.get(pool, [])

    @once
    def confirm_members(self, pool: str) -> None:
        """Fail if `NoAccess` hides one of a pool's guests from the cluster's list. The pool's own list shows it."""
        if pool in self.comments:
            for vmid, guest in listings.guests_in(self.pool_members(pool)).items():
                if vmid not in self.listed:  # hidden, and then this read fails; or made since, under a hold
                    self._read_if_there(guest)

    def pool_members(self, pool: str, **only: str) -> list[Row]:
        """The pool's own list of its guests and storages."""
        return listings.members_in(self.client.rows("/pools", "members", poolid=pool, **only))

    def online(self, name: str, why: str = "") -> Node:
        if name not in self.nodes:
            raise QuotaError(f"There is no node {name}; the cluster has {', '.join(sorted(self.nodes))}")
        if not self.nodes[name].online:
            raise QuotaError(f"Node {name} is offline{why}")
        return self.nodes[name]

    def arch_of(self, node: str) -> str:
        return self.nodes[node].arch if node in self.nodes else X86_64

    @once
    def size_of(self, name: str) -> tuple[int, int]:
        """A node's CPUs and bytes of memory."""
        self.permissions.require({f"/nodes/{name}": ["Sys.Audit"]}, f"read the size of node {name}")
        node = self.online(name)
        if not node.cpus or not node.memory:
            raise QuotaError(f"Proxmox does not know the CPUs and memory of node {name}: is pvestatd running there?")
        return node.cpus, node.memory

    @once
    def guest(self, vmid: int) -> Guest | None:
        """Read a guest. None if there is none, or it was destroyed since it was listed."""
        if vmid not in self.listed:
            return None
        listed = self.listed[vmid]
        self.online(listed.node, f", so guest {vmid} on it cannot be read")
        if guest := self._read_if_there(listed):
            return guest
        # It may as well have migrated, so ask where it is now.
        moved = Cluster(self.client, self.permissions, self._after).listed.get(vmid)
        return self._read_guest(moved) if moved else None

    def _read_if_there(self, listed: Listed) -> Guest | None:
        with unless_missing():
            return self._read_guest(listed)
        return None

    def _read_guest(self, listed: Listed) -> Guest:
        rows = self.client.rows(guest_path(listed, "pending"), "key")
        if not rows:
            raise QuotaError(f"Proxmox gave an empty config for guest {listed.vmid}")
        return Guest.from_rows(listed.vmid, listed.type, listed.node, rows, self.arch_of(listed.node))

    @once
    def snapshots(self, vmid: int) -> list[str]:
        rows = self.client.rows(guest_path(self.listed[vmid], "snapshot"), "name")
        return [name for row in rows if (name := text(row, "name")) != "current"]

    @once
    def snapshot(self, vmid: int, name: str) -> Config:
        row = self.client.row(guest_path(self.listed[vmid], "snapshot", name, "config"), "snaptime")
        return {key: str(value) for key, value in row.items()}

    @once
    def backup_config(self, node: str, archive: str) -> str:
        return self.client.text(path_of("nodes", node, "vzdump", "extractconfig"), volume=archive)

    @once
    def tasks(self, node: str) -> list[Row]:
        """List a node's running tasks, consoles aside."""
        self.permissions.require({f"/nodes/{node}": ["Sys.Audit"]}, f"see the tasks on node {node}")
        rows = self.client.rows(path_of("nodes", node, "tasks"), "type", source="active", limit=10_000)
        return [task for task in rows if task["type"] not in _CONSOLE_TASKS and not task.get("endtime")]

    def cloning(self, node: str) -> bool:
        return any(task["type"] in ("qmclone", "vzclone") for task in self.tasks(node))

    @once
    def busy(self, node: str) -> frozenset[int]:
        """The guests that a task is working on."""
        return frozenset(vmid for task in self.tasks(node) for vmid in _guests_of(task))

    def runs_task(self, node: str, upid: str) -> bool:
        return any(task.get("upid") == upid for task in self.tasks(node))

    def task_on(self, node: str, vmid: int, types: Iterable[str]) -> str | None:
        """The id of a task of one of these types that is working on the guest."""
        tasks = (task for task in self.tasks(node) if task["type"] in types and vmid in _guests_of(task))
        return next((text(task, "upid") for task in tasks), None)

    def runs_job(self, node: str, *, begun_since: int = 0) -> bool:
        """Whether a task on several guests, or an upload's, runs there. Such a task names no guest."""
        jobs = (task for task in self.tasks(node) if task["type"] in _JOBS and not _guests_of(task))
        return any(number(job, "starttime") >= begun_since for job in jobs)

    @property
    @once
    def storages(self) -> Mapping[str, Storage]:
        self.permissions.require({"/storage/*": ["Datastore.Audit"]}, "list storages")
        self._storages = self._storages or listings.storages_in(self.client.rows("/storage", "storage", "type"))
        return self._storages

    def storage(self, name: str) -> Storage:
        if name not in self.storages:
            raise QuotaError(f"There is no storage {name}, or the API account lacks Datastore.Audit on it")
        return self.storages[name]

    def online_with(self, storage: str) -> list[str]:
        """The nodes that are online and have this storage."""
        found = self.storages.get(storage)
        return [node for node in self.online_nodes if found and found.on(node)]

    def place(self, storage: str, node: str) -> tuple[str, str | None]:
        """A key that is equal for equal listings: a shared storage looks the same from every node."""
        return storage, None if self.storage(storage).shared else node

    def reader(self, storage: str, node: str) -> str:
        """The node to ask. For a shared storage that is the first to be asked, so that it is listed once."""
        self.online(node, f", so storage {storage} on it cannot be read")
        return self._readers.setdefault(storage, node) if self.storage(storage).shared else node

    def volumes(self, storage: str, node: str, **only: str | int) -> Mapping[VolumeId, Volume]:
        """A storage's volumes: all, unless `only` has a `vmid` or a `content`. Mind `Storage.slow_to_list`."""
        return self._volumes(storage, self.reader(storage, node), **only)

    @once
    def _volumes(self, /, storage: str, node: str, **only: str | int) -> Mapping[VolumeId, Volume]:
        return listings.volumes_in(self.client.rows(self.content_path(storage, node), "volid", "content", **only))

    def content_path(self, storage: str, node: str) -> str:
        # Without either privilege the listing can be a 200 with every guest's disks left out.
        needs = {"/vms/*": ["VM.Config.Disk"], f"/storage/{storage}": ["Datastore.Audit"]}
        self.permissions.require(needs, "see guests' disks")
        return path_of("nodes", node, "storage", storage, "content")

    @once
    def space(self, storage: str, node: str) -> StorageSpace:
        row = self.client.row(path_of("nodes", node, "storage", storage, "status"), "total", "avail")
        if not row.get("active"):
            raise InactiveStorageError(f"Storage {storage} is not active on node {node}, so its size is not known")
        return StorageSpace(number(row, "total"), number(row, "avail"))

    @once
    def virtual_size(self, name: VolumeId, node: str) -> int:
        """A volume's size as a guest sees it. Listings give the file's size for an image to be imported."""
        path = path_of("nodes", node, "storage", name.storage, "content", name)
        return number(self.client.row(path, "size"), "size")


def _guests_of(task: Row) -> list[int]:
    """The VMIDs that a task names. Handing a disk to another guest has the id `100-scsi1>101-scsi2`."""
    return [int(vmid) for vmid in re.findall(r"(?:^|>)(\d+)", str(task.get("id") or ""))]
