# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A call to the API as the requests that admission prices, and the privileges that entitle a caller to ask."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from ...plugins.module_utils._core.errors import BadRequestError
from ...plugins.module_utils._pve.api import formats
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.guests import LXC, QEMU
from ...plugins.module_utils._pve.api.listings import Listed
from ...plugins.module_utils._pve.api.volume_names import is_disk, owner_of
from ...plugins.module_utils._pve.pricing.request import Request
from ..proxy.reading import Params
from ..proxy.replies import HttpError

_RESTART_SECONDS = 3


class RoutedCall(NamedTuple):
    """A call to a known route, with the variables of its path."""

    segments: Sequence[str]
    in_path: Mapping[str, str]
    params: Params

    def text(self, name: str, default: str = "") -> str:
        value = self.in_path.get(name, self.params.get(name, default))
        return value if isinstance(value, str) else ",".join(value)

    def flag(self, name: str) -> bool:
        return formats.flag(self.text(name) or None, what=name)

    def vmids(self, name: str) -> list[int]:
        return sorted({formats.whole(vmid, name, 100) for vmid in formats.names(self.text(name))})


# Path -> privileges, separated by spaces. Any one privilege on any one of the paths will do.
Need: TypeAlias = Mapping[str, str]


@dataclass(frozen=True)
class Translation:
    """What a call asks for. With no `requests`, `leaving` or `refusal`, it adds nothing."""

    requests: Sequence[Request] = ()
    needs: Sequence[Need] = ()
    digests: Mapping[str, int] = field(default_factory=dict)  # parameter -> the guest whose digest it takes
    leaving: Sequence[int] = ()  # guests that it takes out of their pool
    why_skipped: Callable[[Cluster, Listed], str | None] = lambda *_: None  # why Proxmox skips a guest of a list
    # Seconds for which Proxmox may go on with it, in no task, after its reply or task. None: until the hold expires.
    hold_seconds_after_task: float | None = 0
    refusal: HttpError | None = None  # it cannot be priced, so all but admins get this


Translator: TypeAlias = Callable[[RoutedCall], Translation]


def on_guest(vmid: int | None, privileges: str) -> Need:
    return {f"/vms/{vmid}": privileges}


def one_request(operation: str, call: RoutedCall, params: Params | None = None, privileges: str = "") -> Translation:
    """Translate a call that is one operation. `params` and `privileges` replace the call's and the operation's."""
    kind = next((part for part in call.segments[2:3] if part in (QEMU, LXC)), None)
    vmid = formats.whole(call.in_path["vmid"], "vmid", 100) if "vmid" in call.in_path else None
    # `localhost` is whichever node answers. A guest that exists is where it is, or Proxmox will not find it.
    node = None if vmid and call.text("node") == "localhost" else _node(call)
    in_path = {name: value for name, value in call.in_path.items() if name not in ("node", "vmid")}
    request = Request(
        operation, kind, node, vmid, {**call.params, **in_path} if params is None else params, literal=True
    )
    definition = request.definition
    if request.clones:
        request.need(definition.charged)
    elif definition.makes_guest and request.vmid is None:
        raise BadRequestError("it names no vmid")
    # The right to make a guest depends on its pool and on whether it exists, and so is left to `payers`.
    guests = {"digest": vmid, "target-digest": None if request.clones or request.target == vmid else request.target}
    needs = [on_guest(each, privileges or definition.privileges) for each in guests.values() if vmid and each]
    needs += [{f"/storage/{in_path['storage']}": "Datastore.AllocateSpace"}] if "storage" in in_path else []
    digests = {name: each for name, each in guests.items() if each and name in definition.parameters.split()}
    return Translation([request], [*needs, *_sources(request)], digests)


def _node(call: RoutedCall) -> str | None:
    if call.in_path.get("node") == "localhost":
        raise BadRequestError("`localhost` could be any node. Name the node")
    return call.in_path.get("node")


def _sources(request: Request) -> Iterator[Need]:
    """Yield the rights needed on the volumes that a request names, or a denial would tell anyone their size."""
    for volume, _only_read in request.sources():
        if (owner := owner_of(volume)) is None:
            yield {f"/storage/{volume.storage}": "Datastore.Audit Datastore.AllocateSpace Datastore.Allocate"}
        elif owner != request.target or not is_disk(volume):
            yield {
                **on_guest(owner, "VM.Backup VM.Clone VM.Config.Disk"),
                f"/storage/{volume.storage}": "Datastore.Allocate",
            }


def unlink(call: RoutedCall) -> Translation:
    """Price it as an update: it deletes any option, not only a disk, and an option's default can be larger."""
    params = {name: value for name, value in call.params.items() if name != "idlist"}
    return replace(one_request("update", call, {**params, "delete": call.text("idlist")}, "VM.Config.Disk"), digests={})


def resume(call: RoutedCall) -> Translation:
    """Price it as a start, which it is for a hibernated guest. A paused one counts as running already."""
    return one_request("start", call, {})


def reboot(call: RoutedCall) -> Translation:
    """Hold the guest's room while it is down. Its pending changes have counted since they were made.

    A VM's task ends when it has stopped, and a daemon then starts it in another.
    """
    return replace(resume(call), hold_seconds_after_task=_RESTART_SECONDS if QEMU in call.segments else 0)


def suspend(call: RoutedCall) -> Translation:
    return one_request("hibernate", call) if call.flag("todisk") else Translation()


def backup(call: RoutedCall) -> Translation:
    """Make one request for each guest, since they may be of several accounts. `payers` writes out a pool's."""
    options = {name: value for name, value in call.params.items() if name != "vmid"}
    if not (vmids := call.vmids("vmid")):
        return Translation([Request("backup", node=_node(call), params=options)])
    if "pool" in options:
        raise BadRequestError("it names both guests and a pool")
    return _on_each([Request("backup", None, _node(call), vmid, options) for vmid in vmids])


def _on_each(requests: Sequence[Request]) -> Translation:
    return Translation(requests, [on_guest(request.vmid, request.definition.privileges) for request in requests])


def _in_bulk(operation: str, call: RoutedCall, *passed: str) -> Translation:
    if not (vmids := call.vmids("vms")):
        raise BadRequestError("it would act on every guest. Name the guests in `vms`")
    params = {name: call.params[name] for name in passed if name in call.params}
    return _on_each([Request(operation, None, _node(call), vmid, params, literal=True, bulk=True) for vmid in vmids])


def bulk_start(call: RoutedCall) -> Translation:
    only_onboot = "node" in call.in_path and not call.flag("force")

    def why_skipped(cluster: Cluster, listed: Listed) -> str | None:
        guest = cluster.guest(listed.vmid)
        if guest and guest.is_template:
            return "is a template"
        off = guest and only_onboot and not formats.flag(guest.current.get("onboot"))
        return "has `onboot` off, and the call has no `force`" if off else None

    return replace(_in_bulk("start", call), why_skipped=why_skipped)


def bulk_migrate(call: RoutedCall) -> Translation:
    return _in_bulk("migrate", call, "target")


def bulk_suspend(call: RoutedCall) -> Translation:
    """Price it as a hibernation if it saves to disk, which a node's `suspendall` always does."""
    if not ("node" in call.in_path or call.flag("to-disk")):
        return Translation()
    why = {LXC: "is a container, which cannot hibernate"}
    return replace(_in_bulk("hibernate", call, "statestorage"), why_skipped=lambda _, listed: why.get(listed.type))


def _by_ha(operation: str, call: RoutedCall, **params: str) -> Translation:
    vmid = formats.whole(call.text("sid").rpartition(":")[2], "sid", 100)
    request = Request(operation, vmid=vmid, params=params)
    return Translation([request], [{"/": "Sys.Console"}], hold_seconds_after_task=None)


def ha_add(call: RoutedCall) -> Translation:
    """Price it as a start, unless its state says otherwise. Without a state, HA keeps the guest started."""
    return _by_ha("start", call) if call.text("state") not in ("stopped", "disabled", "ignored") else Translation()


def ha_change(call: RoutedCall) -> Translation:
    return ha_add(call) if call.text("state") or "state" in formats.names(call.text("delete")) else Translation()


def ha_migrate(call: RoutedCall) -> Translation:
    return _by_ha("migrate", call, target=call.text("node"))


def change_pool(call: RoutedCall) -> Translation:
    """Move guests into a pool or out of it. Without `vms` it changes only a comment or a storage."""
    if not (vmids := call.vmids("vms")):
        return Translation()
    pool = call.text("poolid")
    moves = _on_each([Request("transfer", vmid=vmid, params={"pool": pool}) for vmid in vmids])
    needs = [{f"/pool/{pool}": "Pool.Allocate"}, *moves.needs]
    return Translation(needs=needs, leaving=vmids) if call.flag("delete") else replace(moves, needs=needs)
