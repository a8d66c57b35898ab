# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a gated task means to do, and the requests that this comes to on the cluster as it is.

A module such as proxmox_kvm looks at the cluster before it picks its API call, and the controller cannot. So the
controller writes down each call that the module may make, with its condition, and `resolve` picks as the module will.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..._core.errors import QuotaError
from ..api.cluster import Cluster
from ..api.guests import Config
from ..pricing.request import Request
from .sources import refuse_other_peoples

if TYPE_CHECKING:  # the controller loads this file too, and has no use for the rest of admission
    from ..admission.case import Case


@dataclass(frozen=True, kw_only=True)
class Guests:
    """Those with these VMIDs, or else the one with this name, or else those in this pool."""

    vmids: Sequence[int] = ()
    name: str | None = None
    pool: str | None = None
    node: str | None = None  # of those, only the ones here

    def __str__(self) -> str:
        which = ", ".join(map(str, self.vmids)) or self.name or f"in pool {self.pool}"
        return f"guest {which} on node {self.node}" if self.node else f"guest {which}"

    def find(self, cluster: Cluster) -> list[int]:
        if self.vmids:
            found = [cluster.listed[vmid] for vmid in dict.fromkeys(self.vmids) if vmid in cluster.listed]
        elif self.name:
            found = [guest for guest in cluster.listed.values() if guest.name == self.name]
            if len(found) > 1:
                vmids = ", ".join(str(guest.vmid) for guest in found)
                raise QuotaError(f"Guests {vmids} are all named {self.name}: give the task a vmid")
        else:
            found = [guest for guest in cluster.listed.values() if self.pool and guest.pool == self.pool]
        return sorted(guest.vmid for guest in found if self.node in (None, guest.node))


@dataclass(frozen=True)
class Call:
    """An API call, made if every condition in `when` holds for the guest that it acts on."""

    operation: str
    params: Mapping[str, Any] = field(default_factory=dict)
    when: Mapping[str, Any] = field(default_factory=dict)
    # Slots whose new volume is made only if they are empty. A filled one keeps the volume of the same name.
    reuse: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Intent:
    """Of each list of calls, the module makes the first whose conditions hold."""

    guests: Guests
    type: str | None = None
    pool: str | None = None  # the one that the task names
    if_present: Sequence[Call] = ()
    if_absent: Sequence[Call] = ()
    node: str | None = None  # where a new guest is made
    source: Guests | None = None  # what a new guest is cloned from

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Intent:
        """From its `asdict`, which is the `task` option as the module gets it."""
        guests = {key: Guests(**document[key]) for key in ("guests", "source") if document[key]}
        calls = {key: [Call(**call) for call in document[key]] for key in ("if_present", "if_absent")}
        parts: dict[str, Any] = {**document, **guests, **calls}
        return cls(**parts)


_CONDITIONS: Mapping[str, Callable[[Config, str, Any], bool]] = {
    "filled": lambda config, _node, slot: slot in config,
    "empty": lambda config, _node, slot: slot not in config,
    "off_storage": lambda config, _node, disk: not config[disk["slot"]].startswith(f"{disk['storage']}:"),
    "off_node": lambda _config, node, target: node != target,
    "template": lambda config, _node, wanted: (config.get("template") == "1") == wanted,
}


def resolve(task: Mapping[str, Any], case: Case) -> Sequence[Request]:
    intent = Intent.parse(task)
    requests = _requests(intent, case.cluster, case.free_vmid)
    if not requests and intent.if_present and case.question.hold_seconds is not None:
        # The module looks again, and would change a guest that is listed by then at no price.
        raise QuotaError(
            f"There is no {intent.guests} for the task to change. "
            "Proxmox lists the name of a new guest up to 10 s late, so name a new one by its vmid"
        )
    if case.record:
        refuse_other_peoples(requests, case.record, case.cluster)
    return requests


def _requests(intent: Intent, cluster: Cluster, free_vmid: Callable[[], int]) -> list[Request]:
    found = intent.guests.find(cluster)
    # A guest joins its pool only once it is made. Until then a retry is the same request as the first try.
    made = [vmid for vmid in found if cluster.listed[vmid].pool or not cluster.listed[vmid].lock]
    if made or not intent.if_absent:
        return [request for vmid in found for request in _on_existing(intent, vmid, cluster)]
    vmid = next(iter(found or intent.guests.vmids), None) or free_vmid()
    if intent.source:
        return [_clone(intent, intent.source, vmid, cluster)]
    (call,) = intent.if_absent
    return [Request(call.operation, intent.type, intent.node, vmid, {**call.params, **_pool(intent)})]


def _on_existing(intent: Intent, vmid: int, cluster: Cluster) -> list[Request]:
    # It changes nothing, but has the guest's owner checked.
    touch = Request("update", intent.type, None, vmid, _pool(intent))
    call = _first(intent.if_present, vmid, cluster)
    if call is None:
        return [touch]
    params = dict(call.params)
    for slot in call.reuse:
        params[slot] = _reused(params[slot], _config(vmid, cluster).get(slot))
    request = Request(call.operation, intent.type, None, vmid, {**params, **_pool(intent)})
    return [request] if request.target == vmid else [touch, request]


def _clone(intent: Intent, source: Guests, newid: int, cluster: Cluster) -> Request:
    found = source.find(cluster)
    call = _first(intent.if_absent, found[0], cluster) if found else None
    if call is None:
        raise QuotaError(f"There is no {source} to clone")
    return Request(call.operation, intent.type, None, found[0], {**call.params, "newid": newid, **_pool(intent)})


def _first(calls: Sequence[Call], vmid: int, cluster: Cluster) -> Call | None:
    node = cluster.listed[vmid].node
    for call in calls:
        if all(_CONDITIONS[name](_config(vmid, cluster), node, value) for name, value in call.when.items()):
            return call
    return None


def _config(vmid: int, cluster: Cluster) -> Config:
    guest = cluster.guest(vmid)
    if guest is None:
        raise QuotaError(f"Guest {vmid} was destroyed while the task was being priced: run the task again")
    return guest.config


def _reused(wanted: str, current: str | None) -> str:
    # The `proxmox` module takes a slot for empty when it cannot parse it, as with a `=` in a mount point's path.
    if current is None or any(part.count("=") > 1 for part in current.split(",")):
        return wanted
    volume, comma, options = wanted.partition(",")
    return f"{volume.partition(':')[0]}:{current.partition(',')[0].partition(':')[2]}{comma}{options}"


def _pool(intent: Intent) -> dict[str, str]:
    return {"pool": intent.pool} if intent.pool else {}
