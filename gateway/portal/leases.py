# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Renew a guest's lease, for whoever may start that guest."""

from __future__ import annotations

from http import HTTPStatus
from typing import Final

from aiohttp import web

from ...plugins.module_utils._core.errors import RefusedError
from ...plugins.module_utils._pve.accounting.leases import Lease, in_utc
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.lifecycle import renewal
from ...plugins.module_utils._service.decisions import who_pays
from ..admission.callers import Caller
from ..proxy.replies import HttpError
from .runs import lease_document
from .visit import Route, Visit, json_reply


async def renew(visit: Visit) -> web.Response:
    vmid = int(visit.in_path["vmid"])

    def work(cluster: Cluster, caller: Caller) -> Lease:
        caller.require({f"/vms/{vmid}": "VM.PowerMgmt"})
        visit.audit.require_room()
        try:
            lease = renewal.renew(cluster, vmid)
        except RefusedError as error:
            raise HttpError(HTTPStatus.BAD_REQUEST, str(error)) from error
        facts = {"vmid": vmid, "actions": [f"renew guest {vmid}"], "lease_end": in_utc(lease.end)}
        who = {"actor": caller.identity, "address": visit.request.remote, **who_pays(lease.account, None)}
        visit.audit.record("lease", verdict="applied", **who, **facts)
        return lease

    lease = await visit.run(work)
    visit.recent.expect_change(visit.caller.identity)
    return json_reply(lease_document(lease))


ROUTES: Final = (Route("POST", "/api/guests/{vmid:[1-9][0-9]{2,8}}/renew", renew),)
