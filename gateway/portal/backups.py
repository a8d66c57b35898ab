# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The backups of the caller's deleted guests, which Proxmox no longer shows them: list them, and remove one.

Restoring one is an ordinary call to the API, which the page sends like any other client.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from http import HTTPStatus

from aiohttp import web

from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._pve.accounting import backups, retired
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.guests import LXC, QEMU
from ...plugins.module_utils._pve.api.volume_names import is_container_backup
from ..admission.backup_removal import remove_backup
from ..proxy.replies import HttpError
from .visit import Visit, json_reply


@dataclass(frozen=True)
class Backup:
    volid: str
    type: str
    created: str
    protected: bool
    nodes: list[str]  # where it can be restored
    storages: list[str]  # and to which


@dataclass(frozen=True)
class DeletedGuest:
    vmid: int
    account: str
    pool: str
    can_manage: bool
    backups: list[Backup]
    error: str | None  # why its backups are not known


def deleted_guests(visit: Visit) -> list[DeletedGuest]:
    """List the deleted guests of the caller's own account and projects that have backups, or may have."""
    cluster, found = visit.cluster, []
    for record in _accounts(visit):
        can_manage = visit.caller.may(f"/pool/{record.pool}", "VM.Allocate")
        for vmid in retired.vmids_of(cluster, record.account):
            listed = list(_backups(cluster, record, vmid))
            error = None if backups.survey(cluster).complete else "A backup storage cannot be listed right now"
            if listed or error:
                found.append(DeletedGuest(vmid, record.account, record.pool, can_manage, listed, error))
    return found


def _accounts(visit: Visit) -> Iterator[Record]:
    """Find those of the caller's accounts that have a retired VMID."""
    quotas, caller = visit.quotas, visit.caller
    owners = {each.account for each in retired.in_force(visit.cluster).values() if each.account}
    for record in quotas.readable(sorted(owners)):
        if record.includes(caller.user, visit.group_members) and caller.may_see(record.pool):
            yield record


def _backups(cluster: Cluster, record: Record, vmid: int) -> Iterator[Backup]:
    for name, (node, volume) in sorted(backups.survey(cluster).found.get(vmid, {}).items()):
        kind = LXC if is_container_backup(name.name) else QEMU
        reached_from = cluster.online_with(name.storage) if cluster.storage(name.storage).shared else [node]
        nodes = sorted(each for each in reached_from if each in (record.pins.nodes or reached_from)) or [node]
        content = "rootdir" if kind == LXC else "images"
        granted = [record.private_storage] if record.private_storage else record.storages
        storages = [each for each in granted if each in cluster.storages and content in cluster.storage(each).content]
        created = datetime.fromtimestamp(volume.created, UTC).isoformat()
        yield Backup(str(name), kind, created, volume.protected, nodes, storages)


def listing(visit: Visit) -> web.Response:
    return json_reply({"deleted_guests": [asdict(guest) for guest in deleted_guests(visit)]})


def remove(visit: Visit) -> web.Response:
    for guest in deleted_guests(visit):
        for backup in guest.backups:
            if backup.volid == visit.in_path["volid"]:
                remove_backup(visit.cluster, visit.caller, guest.account, backup.volid, backup.nodes[0])
                return json_reply({})
    raise HttpError(HTTPStatus.NOT_FOUND, "None of your deleted guests has that backup")
