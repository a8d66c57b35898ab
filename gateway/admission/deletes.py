# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The guard on deleting a guest: what it leaves behind must go on counting. Nothing that cannot be read stops it."""

from __future__ import annotations

import logging
from contextlib import suppress
from http import HTTPStatus

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._core.findings import some
from ...plugins.module_utils._pve.accounting.leftovers import owned_volumes, unreferenced, why_in_use
from ...plugins.module_utils._pve.accounting.usage import Accountant
from ...plugins.module_utils._pve.admission.retirement import retire
from ...plugins.module_utils._pve.store.quotas import quotas_for
from ..proxy.replies import HttpError
from .context import GuardedCall

log = logging.getLogger(__name__)


def delete_guest(call: GuardedCall) -> None:
    vmid = int(call.text("vmid"))
    if not call.caller.may(f"/vms/{vmid}", "VM.Allocate"):
        return  # Proxmox refuses it
    with suppress(QuotaError):
        _refuse_leftovers(call, vmid)
    if call.enforcing and (warning := retire(call.cluster, vmid)):
        log.warning("%s", warning)


def _refuse_leftovers(call: GuardedCall, vmid: int) -> None:
    cluster = call.cluster
    quotas, listed = quotas_for(cluster, None), cluster.listed.get(vmid)
    account = quotas.owners.get(listed.pool or "") if listed else None
    if account is None or call.by_admin or (guest := cluster.guest(vmid)) is None:
        return
    accountant = Accountant(cluster, quotas.record(account))
    owned = owned_volumes(accountant, guest)
    if why := why_in_use(accountant, guest, owned):
        raise HttpError(HTTPStatus.BAD_REQUEST, why)
    if call.text("destroy-unreferenced-disks") != "1" and (left := unreferenced(accountant, guest, owned)):
        raise HttpError(
            HTTPStatus.BAD_REQUEST,
            f"Deleting guest {vmid} would leave volumes behind that count for no quota: {some(left)}. "
            'Tick "Destroy unreferenced disks", which is destroy-unreferenced-disks=1 in the API',
        )
