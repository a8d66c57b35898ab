# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Why Proxmox says "Permission check failed", where a quota is the reason."""

from __future__ import annotations

import asyncio
import contextlib
import re
from functools import partial
from http import HTTPStatus

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.store.quotas import group_members, quotas_for
from ..proxy.reading import Target
from ..proxy.replies import HttpError
from .context import Context
from .denials import whom_to_ask, whose_quota
from .new_guests import pool_of
from .write import Write

_SECONDS = 3
_FAILED = re.compile(r"Permission check failed(?: \((?P<path>/(?P<kind>\w*)/?(?P<name>[^,]*)), (?P<privilege>.*)\))?")
_ON_GUESTS = re.compile(r"/nodes/[^/]+/(?:(?:qemu|lxc)(?:/(?P<vmid>[0-9]{3,9}))?|vzdump|storage)(?:/.*)?")


async def explain_forbidden(context: Context, write: Write, status: int, message: str) -> HttpError | None:
    """Return the reason for a 403, if there is one of ours. A 403 shows that Proxmox took the credential."""
    if status != HTTPStatus.FORBIDDEN:
        return None
    credential, target, failed = write.credential, write.target, _FAILED.fullmatch(message.strip())
    if credential and failed and (target.segments[:1] == ("pools",) or _ON_GUESTS.fullmatch(target.route)):
        with contextlib.suppress(QuotaError, HttpError, TimeoutError):  # the refusal stands without its reason
            explain = partial(_why, Cluster(context.client), credential.user, target, failed)
            why = await asyncio.wait_for(context.workers.run(credential.user, explain), _SECONDS)
            return HttpError(HTTPStatus.FORBIDDEN, f"{why}. {failed[0]}") if why else None
    return None


def _why(cluster: Cluster, user: str, target: Target, failed: re.Match[str]) -> str | None:
    record = _record_concerned(cluster, user, target, failed)
    if record is None or not record.includes(user, partial(group_members, cluster)):
        return None
    whose, ask = whose_quota(record, user), whom_to_ask(record)
    if record.locked:
        return f"You can only look, as {whose} expired after {record.expires}. To have it extended, ask {ask}"
    if target.segments[0] == "pools":
        if failed["privilege"] != "Pool.Allocate":
            return None
        clone = "" if record.gated else f"Clone it with {record.pool} as its Resource Pool, or ask"
        return f"Only an administrator can move a guest into or out of {whose}. {clone or 'Ask'} {ask}"
    if record.gated:
        return f"With {whose} you can start, stop and use guests, but not make or change them. For that, ask {ask}"
    return None


def _record_concerned(cluster: Cluster, user: str, target: Target, failed: re.Match[str]) -> Record | None:
    """Find the record of the pool or guest that the call names. For a new guest or a storage, the user's own."""
    quotas, on_guests = quotas_for(cluster, None), _ON_GUESTS.fullmatch(target.route)
    vmid = (failed["name"] if failed["kind"] == "vms" else None) or (on_guests and on_guests["vmid"]) or ""
    if failed["kind"] == "pool":
        pool = failed["name"]
    elif vmid.isdecimal() and int(vmid) in cluster.listed:
        own = quotas.record(user)
        pool = own.pool if own and int(vmid) in own.templates else pool_of(cluster, int(vmid))
    else:
        return quotas.record(user)
    return quotas.record_of_pool(pool)
