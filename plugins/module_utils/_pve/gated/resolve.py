# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The requests that a gated task comes to, picked as its module will pick them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._core.errors import BadRequestError, UnknownUsageError
from ..api.guests import Config, Guest
from ..api.listings import Listed
from ..pricing.changes import GuestChanges
from ..pricing.request import Request
from .intent import Call, Guests, Intent


@dataclass(frozen=True)
class KnownGuests:
    """The guests that a task will find."""

    listed: Mapping[int, Listed]
    read: Callable[[int], Guest | None]

    @classmethod
    def after(cls, changes: GuestChanges) -> KnownGuests:
        """Those of the cluster, with what earlier tasks make of them."""
        cluster, record = changes.cluster, changes.accountant.record
        drafts = {each.guest.vmid: each.guest for each in changes.after.values() if each.guest}
        listed = dict(cluster.listed)
        for vmid, guest in drafts.items():
            pool = listed[vmid].pool if vmid in listed else None
            template = guest.config.get("template") == "1"
            listed[vmid] = Listed(
                vmid, guest.type, guest.node, record.pool if record else pool, guest.name, template, None, None
            )
        return cls(listed, lambda vmid: drafts.get(vmid) or cluster.guest(vmid))

    def find(self, wanted: Guests) -> list[int]:
        if wanted.vmids:
            found = [self.listed[vmid] for vmid in dict.fromkeys(wanted.vmids) if vmid in self.listed]
        elif wanted.name:
            found = [guest for guest in self.listed.values() if guest.name == wanted.name]
            if len(found) > 1:
                vmids = ", ".join(str(guest.vmid) for guest in found)
                raise BadRequestError(f"Guests {vmids} are all named {wanted.name}: give the task a vmid")
        else:
            found = [guest for guest in self.listed.values() if wanted.pool and guest.pool == wanted.pool]
        return sorted(guest.vmid for guest in found if wanted.node in (None, guest.node))

    def config(self, vmid: int) -> Config:
        guest = self.read(vmid)
        if guest is None:
            raise UnknownUsageError(f"Guest {vmid} was destroyed while the task was being priced: run the task again")
        return guest.config


_CONDITIONS: Mapping[str, Callable[[Config, str, Any], bool]] = {
    "filled": lambda config, _node, slot: slot in config,
    "empty": lambda config, _node, slot: slot not in config,
    "off_storage": lambda config, _node, disk: not config[disk["slot"]].startswith(f"{disk['storage']}:"),
    "off_node": lambda _config, node, target: node != target,
    "template": lambda config, _node, wanted: (config.get("template") == "1") == wanted,
}


def resolve(intent: Intent, guests: KnownGuests, free_vmid: Callable[[], int], *, will_run: bool) -> list[Request]:
    requests = _requests(intent, guests, free_vmid)
    if not requests and intent.if_present and will_run:
        # The module looks again, and would change a guest that is listed by then at no price.
        raise BadRequestError(
            f"There is no {intent.guests} for the task to change. "
            "Proxmox lists the name of a new guest up to 10 s late, so name a new one by its vmid"
        )
    return requests


def _requests(intent: Intent, guests: KnownGuests, free_vmid: Callable[[], int]) -> list[Request]:
    found = guests.find(intent.guests)
    # A guest joins its pool only once it is made. Until then a retry is the same request as the first try.
    made = [vmid for vmid in found if guests.listed[vmid].pool or not guests.listed[vmid].lock]
    if made or not intent.if_absent:
        return [request for vmid in found for request in _on_existing(intent, vmid, guests)]
    vmid = next(iter(found or intent.guests.vmids), None) or free_vmid()
    if intent.source:
        return [_clone(intent, intent.source, vmid, guests)]
    (call,) = intent.if_absent
    return [Request(call.operation, intent.type, intent.node, vmid, {**call.params, **_pool(intent)})]


def _on_existing(intent: Intent, vmid: int, guests: KnownGuests) -> list[Request]:
    # It changes nothing, but has the guest's owner checked.
    touch = Request("update", intent.type, None, vmid, _pool(intent))
    call = _first(intent.if_present, vmid, guests)
    if call is None:
        return [touch]
    params = dict(call.params)
    for slot in call.reuse:
        params[slot] = _reused(params[slot], guests.config(vmid).get(slot))
    request = Request(call.operation, intent.type, None, vmid, {**params, **_pool(intent)})
    return [request] if request.target == vmid else [touch, request]


def _clone(intent: Intent, source: Guests, newid: int, guests: KnownGuests) -> Request:
    found = guests.find(source)
    call = _first(intent.if_absent, found[0], guests) if found else None
    if call is None:
        raise BadRequestError(f"There is no {source} to clone")
    return Request(call.operation, intent.type, None, found[0], {**call.params, "newid": newid, **_pool(intent)})


def _first(calls: Sequence[Call], vmid: int, guests: KnownGuests) -> Call | None:
    node = guests.listed[vmid].node
    for call in calls:
        if all(_CONDITIONS[name](guests.config(vmid), node, value) for name, value in call.when.items()):
            return call
    return None


def _reused(wanted: str, current: str | None) -> str:
    # The `proxmox` module takes a slot for empty when it cannot parse it, as with a `=` in a mount point's path.
    if current is None or any(part.count("=") > 1 for part in current.split(",")):
        return wanted
    volume, comma, options = wanted.partition(",")
    return f"{volume.partition(':')[0]}:{current.partition(',')[0].partition(':')[2]}{comma}{options}"


def _pool(intent: Intent) -> dict[str, str]:
    return {"pool": intent.pool} if intent.pool else {}
