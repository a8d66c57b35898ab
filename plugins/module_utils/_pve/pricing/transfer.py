# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Price moving an existing guest into the account's pool. The account pays for all of it, where it is."""

from __future__ import annotations

from dataclasses import replace

from ..._core.errors import BadRequestError, RefusedError
from ..._policy.model import DamagedRecordError
from ..accounting.allocation import Allocation
from ..api.guests import LXC
from ..api.running import is_starting
from ..store.published import Published, published_in
from .changes import GuestChanges
from .request import Request


def transfer(changes: GuestChanges, request: Request) -> None:
    vmid = request.vmid
    if vmid is None or vmid in changes.after or changes.ours(vmid):
        changes.subject(request)
        return
    arriving = changes.source(vmid, request)
    request.kind(arriving)
    if arriving.current.get("lock") in ("create", "clone"):
        raise BadRequestError(f"Guest {vmid} is still being created, so its size is not known. Wait for that to end")
    _refuse_private_disks(changes, arriving)
    changes.before[vmid] = Allocation(vmid, arriving.node)
    changes.transferred.add(vmid)
    changes.put(replace(arriving, running=arriving.running or is_starting(changes.cluster, vmid)))


def _refuse_private_disks(changes: GuestChanges, arriving: Allocation) -> None:
    """Refuse disks on another account's private storage: they would count for both, and the giver could delete them."""
    published, private = published_in(changes.cluster), changes.accountant.private
    foreign = {name.storage for name in arriving.volumes} - {private}
    owners = {storage: published.holders[storage] for storage in foreign if _is_private(published, storage)}
    if not owners:
        return
    slots = {drive.volume: drive.slot for drive in arriving.drives}
    command = "pct move-volume" if arriving.kind == LXC else "qm disk move"
    stuck = [name for name in arriving.volumes if name.storage in owners]
    fixes = [
        f"`{command} {arriving.vmid} {slots[name]} {private or 'STORAGE'} --delete 1`"
        if name in slots
        else f"`pvesm free {name}` if it is not needed"
        for name in stuck
    ]
    raise RefusedError(
        f"Guest {arriving.vmid} cannot be transferred: {', '.join(map(str, stuck))} "
        f"{'is' if len(stuck) == 1 else 'are'} on the private storage of {', '.join(sorted(set(owners.values())))}. "
        f"Delete its snapshots, and on node {arriving.node} run {', '.join(fixes)}"
        f"{'' if private else ', with a storage that the receiver may use'}. Then transfer it again"
    )


def _is_private(published: Published, storage: str) -> bool:
    if storage in published.kept:
        return "storage" in published.created(storage)
    try:
        record = published.record_of_pool(storage)
    except DamagedRecordError:
        return True
    return bool(record and record.private_storage)
