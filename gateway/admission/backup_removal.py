# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Remove a backup of a deleted guest, with its owner's own rights.

Proxmox gives rights on a backup only through a guest with its VMID. So an empty one is made, and deleted again.
It is not priced: those who are at their limit need this the most.
"""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from http import HTTPStatus

from ...plugins.module_utils._core.dimensions import CORES, INSTANCES
from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._core.footprint import VolumeId
from ...plugins.module_utils._pve.accounting.status import account_statuses
from ...plugins.module_utils._pve.admission.retirement import sweep
from ...plugins.module_utils._pve.api import formats
from ...plugins.module_utils._pve.api.client import ApiError, Client, path_of, task_succeeded
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.volume_names import owner_of
from ...plugins.module_utils._pve.store.quotas import quotas_for
from ..proxy.replies import HttpError
from .callers import Caller

_EMPTY_GUEST = {
    "name": "removing-a-backup",
    "memory": 16,
    "description": "Made for a moment, to remove a backup of a deleted guest. If it is still here, delete it.",
}
_TASK_SECONDS = 20
_POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


def remove_backup(cluster: Cluster, caller: Caller, account: str, volid: str, node: str) -> None:
    volume = VolumeId(*volid.split(":", 1))
    status = account_statuses(cluster, quotas_for(cluster, None), [account], ())[account]
    if status.failure or not status.record:
        raise status.failure or QuotaError(f"{account} has no record")
    caller.require({f"/pool/{status.record.pool}": "VM.Allocate"})
    caller.require({f"/storage/{volume.storage}": "Datastore.AllocateSpace"})
    # Someone who manages to keep the empty guest is then over quota, and cannot get a second.
    if over := [each for each in status.violations() if each.dimension in (CORES.name, INSTANCES.name)]:
        why = f"Removing a backup takes an empty guest for a moment. Free room first: {over[0].message}"
        raise HttpError(HTTPStatus.BAD_REQUEST, why)
    try:
        _remove(caller.client, volume, node, status.record.pool)
    except ApiError as error:
        raise _failure(error.reason) from error
    log.info("%s removed the backup %s of %s", caller.identity, volid, account)
    with suppress(QuotaError):
        sweep(Cluster(cluster.client))


def _remove(client: Client, volume: VolumeId, node: str, pool: str) -> None:
    guests, vmid = path_of("nodes", node, "qemu"), owner_of(volume)
    _wait(client, client.write("POST", guests, {"vmid": vmid, "pool": pool, **_EMPTY_GUEST}))
    try:
        _delete(client, path_of("nodes", node, "storage", volume.storage, "content", volume))
    finally:
        # Not if someone has restored a backup over it meanwhile.
        if client.row(f"{guests}/{vmid}/config").get("name") == _EMPTY_GUEST["name"]:
            _delete(client, f"{guests}/{vmid}")


def _delete(client: Client, path: str) -> None:
    """Delete, with one retry. Proxmox can fail to start a task just as another ends, and has then done nothing."""
    try:
        upid = client.write("DELETE", path, {})
    except ApiError as error:
        if "start worker failed" not in error.reason:
            raise
        upid = client.write("DELETE", path, {})
    _wait(client, upid)


def _wait(client: Client, upid: str) -> None:
    deadline = time.monotonic() + _TASK_SECONDS
    while not (outcome := client.exit_status(formats.task_node(upid), upid)):
        if time.monotonic() > deadline:
            raise _failure("its task is still running. See the task log")
        client.sleep(_POLL_SECONDS)
    if not task_succeeded(outcome):
        raise _failure(outcome)


def _failure(reason: str) -> HttpError:
    return HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, f"Proxmox says: {reason}")
