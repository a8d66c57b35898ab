# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The calls that back up and delete one guest. Each waits for Proxmox's task, and none is sent twice."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._core.errors import QuotaError
from ..._core.footprint import VolumeId
from ..._policy.model import Record
from ..api import formats, volumes
from ..api.client import Client, path_of, task_succeeded
from ..api.cluster import Cluster
from ..api.guests import LXC, Drive, Guest, drives
from ..api.listings import guest_path, number
from ..api.volume_names import is_cloud_init, is_proxmoxs_own
from .purge_guards import SparedError

_PATIENCE_HOURS = 24  # a large backup takes hours, and waits for the node's other backups first


class VolumeOnNode(NamedTuple):
    """A volume or a backup, and a node that can reach it."""

    name: VolumeId
    node: str


def volumes_of(cluster: Cluster, record: Record, guest: Guest) -> list[VolumeOnNode]:
    """List what is named for the guest on its own and its account's storages, and its replicas on other nodes."""
    attached = {drive.volume for drive in guest.drives if drive.volume}
    storages = {*(name.storage for name in attached), *record.storages}.intersection(cluster.storages)
    jobs = (job for job in cluster.client.rows("/cluster/replication", "guest") if number(job, "guest") == guest.vmid)
    targets = {job[end] for job in jobs for end in ("source", "target") if job.get(end)} - {guest.node}
    return [
        VolumeOnNode(name, node)
        for node in (guest.node, *sorted(targets))
        for storage in map(cluster.storage, sorted(storages))
        if storage.on(node) and storage.holds_guests and (node == guest.node or not storage.shared)
        for name, volume in sorted(volumes.named_for(cluster, storage.name, node, guest.vmid).items())
        if volume.of_a_guest and (node == guest.node or name in attached)
    ]


def left_by_proxmox(guest: Guest, owned: list[VolumeOnNode]) -> list[VolumeOnNode]:
    """Pick those that deleting the guest would leave: replicas, and volumes that are no disk in its config."""
    freed = {drive.volume for drive in guest.drives if not drive.cdrom}
    return [each for each in owned if each.node != guest.node or each.name not in freed]


def refuse_partial_backup(guest: Guest, owned: list[VolumeOnNode]) -> None:
    """Refuse a guest with data that no backup can include."""
    saved = {drive.volume for drive in _data_drives(guest)}
    for name, node in owned:
        if node == guest.node and name not in saved and not (is_cloud_init(name) or is_proxmoxs_own(name.name)):
            raise SparedError(f"its volume {name} is not attached, so a backup would leave it out. Attach or remove it")


def left_out_of_backups(guest: Guest) -> dict[str, str]:
    """Give the config values that put each disk into backups. A container's mount points are left out by default."""
    return {
        drive.slot: ",".join(
            [*(part for part in guest.current[drive.slot].split(",") if not part.startswith("backup=")), "backup=1"]
        )
        for drive in _data_drives(guest)
        if not formats.flag(drive.options.get("backup"), default=guest.type != LXC or drive.slot == "rootfs")
    }


def _data_drives(guest: Guest) -> list[Drive]:
    attached = (drive for drive in drives(guest.current) if not drive.slot.startswith("unused"))
    return [drive for drive in attached if drive.volume and not drive.cdrom]


def protected_backups(cluster: Cluster, storage: str, guest: Guest) -> set[VolumeId]:
    found = volumes.backups(cluster, storage, guest.node).get(guest.vmid, {})
    return {name for name, backup in found.items() if backup.protected}


def back_up(client: Client, guest: Guest, storage: str, account: str) -> None:
    """Make a protected backup, which neither a prune job nor a later purge can remove. It prunes no other."""
    # In a template for notes, Proxmox gives a meaning to `\\` and `{{`.
    notes = f"Last backup of a guest of {account}".replace("\\", "/").replace("{", "(")
    options = {"vmid": guest.vmid, "storage": storage, "compress": "zstd", "protected": True, "remove": False}
    _run_task(client, guest.node, "POST", ["vzdump"], {**options, "notes-template": notes})


def set_config(client: Client, guest: Guest, values: Mapping[str, str]) -> None:
    client.write("PUT", guest_path(guest, "config"), values, repeatable=True)


def delete_guest(client: Client, guest: Guest) -> None:
    """Delete a guest. `purge` takes it out of HA, and of the jobs for replication and backup."""
    _run_task(client, guest.node, "DELETE", [guest.type, guest.vmid], {"purge": True})


def delete_volume(client: Client, volume: VolumeOnNode) -> None:
    _run_task(client, volume.node, "DELETE", ["storage", volume.name.storage, "content", volume.name], {})


def _run_task(client: Client, node: str, method: str, parts: list[object], params: Mapping[str, Any]) -> None:
    task = str(client.write(method, path_of("nodes", node, *parts), params))
    if not task.startswith("UPID:"):
        raise QuotaError(f"Proxmox started no task on {node}; has the guest moved?")
    for _waited in client.polls(_PATIENCE_HOURS * 3600):
        outcome = client.exit_status(node, task)
        if task_succeeded(outcome):
            return
        if outcome is not None:
            raise QuotaError(f"{outcome} (see the task {task})")
    raise QuotaError(f"the task {task} still runs after {_PATIENCE_HOURS} hours")
