# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The requests that gated tasks come to, picked as their modules will pick them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._core.errors import BadRequestError
from ..pricing.request import Request
from .guests import KnownGuests
from .intent import Intent, PlannedCall

_CONDITIONS: Mapping[str, Callable[[KnownGuests, int, Any], bool]] = {
    "filled": lambda guests, vmid, slot: slot in guests.config(vmid),
    "empty": lambda guests, vmid, slot: slot not in guests.config(vmid),
    "no_snapshot": lambda guests, vmid, name: name not in guests.changes.snapshot_names(vmid),
    "off_storage": lambda guests, vmid, disk: not guests.config(vmid)[disk["slot"]].startswith(f"{disk['storage']}:"),
    "off_node": lambda guests, vmid, node: guests.listed[vmid].node != node,
    "running": lambda guests, vmid, wanted: guests.is_running(vmid) == wanted,
    "template": lambda guests, vmid, wanted: (guests.config(vmid).get("template") == "1") == wanted,
}


@dataclass(frozen=True)
class Resolved:
    requests: Sequence[Request] = ()
    vmid: int | None = None  # the guest that is charged. None if the task names none that exists, and makes none
    source: int | None = None  # the guest in the API's path, which differs for a clone and a disk that changes hands
    warnings: Sequence[str] = ()
    creates: bool = False


def resolve(intent: Intent, guests: KnownGuests, free_vmid: Callable[[], int], *, will_run: bool) -> Resolved:
    """Turn a task into requests. A dry run lets a missing guest or disk pass, as no earlier task has made it."""
    found = guests.find(intent.guests, intent.type)
    # A guest joins its pool only once it is made. Until then a retry is the same request as the first try.
    made = [vmid for vmid in found if guests.listed[vmid].pool or not guests.listed[vmid].lock]
    if intent.if_absent and not made:
        return _create(intent, next(iter(found or intent.guests.vmids), None) or free_vmid(), guests)
    if not found:
        if will_run:
            _refuse_missing(intent, guests.pool)
        return Resolved()
    for vmid in found:
        guests.changes.require_ours(vmid)
        if intent.removes_snapshot:
            guests.changes.snapshots[vmid, intent.removes_snapshot] = None
        if will_run and intent.needs_slot and intent.needs_slot not in guests.config(vmid):
            raise BadRequestError(f"Guest {vmid} has no disk {intent.needs_slot}")
    requests = [request for vmid in found if (request := _change(intent, vmid, guests))]
    source = guests.find_source(intent.source, intent.type) if intent.source else found[-1]
    return Resolved(requests, requests[-1].target if requests else found[-1], source)


def _refuse_missing(intent: Intent, pool: str | None) -> None:
    """Refuse a task whose guest is missing: its module would find another account's, or a new one at no price."""
    wanted = intent.guests
    if intent.removes_guest or (wanted.pool and pool in (None, wanted.pool)):
        return
    if wanted.name:
        where = f" in pool {pool}" if pool else ""
        raise BadRequestError(f"There is no {wanted}{where}: that name does not exist. Check it, or create the guest")
    if intent.if_present and not intent.only_frees:
        raise BadRequestError(f"There is no {wanted} for the task to change. Check that, or create the guest first")


def _change(intent: Intent, vmid: int, guests: KnownGuests) -> Request | None:
    call = _first(intent.if_present, vmid, guests)
    if call is None:
        return None
    reused = {slot: _reused(call.params[slot], guests.config(vmid).get(slot)) for slot in call.reuse}
    return Request(call.operation, intent.type, None, vmid, {**call.params, **reused}, more_settings=call.more_settings)


def _create(intent: Intent, vmid: int, guests: KnownGuests) -> Resolved:
    pool = {"pool": intent.pool} if intent.pool else {}
    if intent.source is None:
        (create,) = intent.if_absent
        return Resolved(
            [Request(create.operation, intent.type, intent.node, vmid, {**create.params, **pool})], vmid, creates=True
        )
    source = guests.find_source(intent.source, intent.type)
    call = _first(intent.if_absent, source, guests) if source else None
    if call is None:
        raise BadRequestError(f"There is no {intent.source} to clone")
    request = Request(call.operation, intent.type, None, source, {**call.params, "newid": vmid, **pool})
    name = request.params.get("name") if not intent.guests.vmids else None
    warnings = [
        f"Guest {twin.vmid} is already named {name}. A clone with no `newid` makes another guest on every run: "
        f"give it `newid: {twin.vmid}` to keep the one"
        for twin in (guests.own_named(name)[:1] if name else ())
    ]
    return Resolved([request], vmid, source, warnings, creates=True)


def _first(calls: Sequence[PlannedCall], vmid: int, guests: KnownGuests) -> PlannedCall | None:
    for call in calls:
        if all(_CONDITIONS[name](guests, vmid, value) for name, value in call.when.items()):
            return call
    return None


def _reused(wanted: str, current: str | None) -> str:
    # The `proxmox` module takes a slot for empty when it cannot parse it, as with a `=` in a mount point's path.
    if current is None or any(part.count("=") > 1 for part in current.split(",")):
        return wanted
    volume, comma, options = wanted.partition(",")
    return f"{volume.partition(':')[0]}:{current.partition(',')[0].partition(':')[2]}{comma}{options}"


def with_retry_keys(intents: Sequence[Intent], tasks: Sequence[Resolved]) -> Iterator[Request]:
    """Yield a list's requests, with its retry key on those of each guest that several of its tasks act on.

    So a second run is not blocked by the hold that a killed one left. It has fewer requests than the first, as some of
    its work is done, and so the key is made from the list.
    """
    # Any logged-in user can read a hold. An intent has no secrets.
    key = hashlib.sha256(repr(intents).encode()).hexdigest()[:12]
    for task in tasks:
        same_guest = [(intent, other) for intent, other in zip(intents, tasks, strict=True) if other.vmid == task.vmid]
        # Of two runs that both make a guest, one stops there: see `must_change` of a step.
        is_new = same_guest[0][1].creates
        marked = len(same_guest) > 1 and (is_new or all(_is_idempotent(*each) for each in same_guest))
        yield from (replace(request, retry_key=key) if marked else request for request in task.requests)


def _is_idempotent(intent: Intent, task: Resolved) -> bool:
    fills_empty_slots = any(call.reuse or call.when.keys() & {"empty", "no_snapshot"} for call in intent.if_present)
    return fills_empty_slots or all(request.repeatable for request in task.requests)
