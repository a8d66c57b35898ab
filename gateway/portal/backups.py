# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The backups of the caller's deleted guests, which Proxmox no longer shows them: list them, and remove one.

Restoring one is an ordinary call to the API, which the page sends like any other client.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from typing import Final

from aiohttp import web

from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._pve.accounting import backups, retired
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.guests import LXC, QEMU
from ...plugins.module_utils._pve.api.volume_names import is_container_backup
from ...plugins.module_utils._pve.store.quotas import group_members, quotas_for
from ..admission.callers import Caller
from ..admission.removal import remove_backup
from ..proxy.replies import HttpError
from .visit import Route, Visit, json_reply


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
    backups: list[Backup] = field(default_factory=list)
    error: str | None = None  # why its backups are not known


def deleted_guests(cluster: Cluster, caller: Caller) -> list[DeletedGuest]:
    """List the deleted guests of the caller's own account and projects that have backups, or may have."""
    found = []
    for record in _accounts(cluster, caller):
        can_manage = caller.may(f"/pool/{record.pool}", "VM.Allocate")
        for vmid in retired.vmids_of(cluster, record.account):
            guest = partial(DeletedGuest, vmid, record.account, record.pool, can_manage)
            listed = list(_backups(cluster, record, vmid))
            error = None if backups.survey(cluster).complete else "A backup storage cannot be listed right now"
            found += [guest(listed, error)] if listed or error else []
    return found


def _accounts(cluster: Cluster, caller: Caller) -> Iterator[Record]:
    quotas = quotas_for(cluster, None)
    for record in quotas.readable(
        sorted({each.account for each in retired.in_force(cluster).values() if each.account})
    ):
        if record.includes(caller.user, partial(group_members, cluster)) and caller.may_see(record.pool):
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


async def listing(visit: Visit) -> web.Response:
    return json_reply({"deleted_guests": [asdict(guest) for guest in await visit.run(deleted_guests)]})


async def remove(visit: Visit) -> web.Response:
    def work(cluster: Cluster, caller: Caller) -> None:
        for guest in deleted_guests(cluster, caller):
            for backup in guest.backups:
                if backup.volid == visit.in_path["volid"]:
                    return remove_backup(cluster, caller, guest.account, backup.volid, backup.nodes[0])
        raise HttpError(HTTPStatus.NOT_FOUND, "None of your deleted guests has that backup")

    await visit.run(work)
    return json_reply({})


ROUTES: Final = (Route("GET", "/api/backups", listing), Route("DELETE", "/api/backups/{volid:.+}", remove))
