# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""For how long each of an account's guests has run, when it will be shut down, and putting that off."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError, RefusedError
from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._pve.accounting.leases import Lease, in_utc, lease_of
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.lifecycle import renewal
from ..proxy.replies import HttpError
from .visit import Visit, json_reply


class GuestRun(NamedTuple):
    vmid: int
    seconds: int
    lease: Lease | None = None
    unknown: bool = False  # it may have a lease, which cannot be read

    @property
    def ran(self) -> str:
        return _duration(self.seconds)

    @property
    def left(self) -> str:
        """When it will be shut down, as in `in 3 hours`."""
        if not self.lease or self.lease.shutdown:
            return "now" if self.lease else ""
        return "at any time now" if self.lease.over else f"in {_duration(self.lease.end - self.lease.now)}"

    @property
    def end(self) -> str:
        return in_utc(self.lease.end) if self.lease else ""


def read_runs(cluster: Cluster, record: Record) -> Iterator[GuestRun]:
    for vmid in cluster.members(record.pool):
        if (seconds := cluster.listed[vmid].uptime) is None:
            continue
        try:
            lease = lease_of(cluster, record, vmid, exact=False)
            # The cluster's list lags, and must not announce the end of a guest that has just been restarted.
            if lease and lease.near and (lease := lease_of(cluster, record, vmid)) is None:
                continue
            yield GuestRun(vmid, lease.now - lease.started if lease else seconds, lease)
        except QuotaError:
            yield GuestRun(vmid, seconds, unknown=True)


def renew(visit: Visit) -> web.Response:
    """Renew a guest's lease, for whoever may start that guest."""
    vmid = int(visit.in_path["vmid"])
    visit.caller.require({f"/vms/{vmid}": "VM.PowerMgmt"})
    visit.audit.require_room()
    try:
        lease = renewal.renew(visit.cluster, vmid)
    except RefusedError as error:
        raise HttpError(HTTPStatus.BAD_REQUEST, str(error)) from error
    facts = {"vmid": vmid, "actions": [f"renew guest {vmid}"], "lease_end": in_utc(lease.end)}
    visit.log("lease", lease.account, verdict="applied", **facts)
    visit.recent.expect_change(visit.caller.identity)
    return json_reply(lease_document(lease))


def lease_document(lease: Lease) -> dict[str, object]:
    started, ends = (datetime.fromtimestamp(each, UTC).isoformat() for each in (lease.started, lease.end))
    return {"vmid": lease.vmid, "started": started, "ends": ends, "near": lease.near, "renewable": lease.renewable}


def _duration(seconds: int) -> str:
    """Write a time in its largest fitting unit, rounded down, so that it never promises more time than there is."""
    for unit, length, least in (("day", 86400, 4), ("hour", 3600, 2), ("minute", 60, 1)):
        if (count := seconds // length) >= least:
            return f"{count} {unit}{'s' * (count > 1)}"
    return "less than a minute"
