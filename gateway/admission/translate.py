# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A call to the API as the requests that admission prices, and the privileges that entitle a caller to ask."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from ...plugins.module_utils._core.errors import BadRequestError
from ...plugins.module_utils._pve.api import formats
from ...plugins.module_utils._pve.api.guests import LXC, QEMU
from ...plugins.module_utils._pve.api.volume_names import is_disk, owner_of
from ...plugins.module_utils._pve.pricing.request import Request
from ..proxy.reading import Params

_CONFIG = "VM.Config.CPU VM.Config.Memory VM.Config.Disk VM.Config.CDROM VM.Config.Network VM.Config.HWType"
_ANY_CONFIG = f"{_CONFIG} VM.Config.Options VM.Config.Cloudinit"
_RESTART_SECONDS = 3


class Call(NamedTuple):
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
    """With no requests and no guests that leave, the call adds nothing."""

    requests: Sequence[Request] = ()
    needs: Sequence[Need] = ()
    digests: Mapping[str, int] = field(default_factory=dict)  # parameter -> the guest whose digest it takes
    leaving: Sequence[int] = ()  # guests that it takes out of their pool
    only_onboot: bool = False  # of its requests, Proxmox carries out those for guests that start at boot
    # Seconds for which Proxmox may go on with it, in no task, after its reply or task. None: until the hold expires.
    aftermath: float | None = 0


Translator: TypeAlias = Callable[[Call], Translation]


def on_guest(vmid: int | None, privileges: str) -> Need:
    return {f"/vms/{vmid}": privileges}


def _request(operation: str, call: Call, params: Params | None = None) -> Request:
    """`localhost` is whichever node answers. A guest that exists is where it is, or Proxmox will not find it."""
    kind = next((part for part in call.segments[2:3] if part in (QEMU, LXC)), None)
    vmid = formats.whole(call.in_path["vmid"], "vmid", 100) if "vmid" in call.in_path else None
    node = None if vmid and call.text("node") == "localhost" else _node(call)
    return Request(operation, kind, node, vmid, call.params if params is None else params, literal=True)


def _node(call: Call) -> str | None:
    if call.in_path.get("node") == "localhost":
        raise BadRequestError("`localhost` could be any node. Name the node")
    return call.in_path.get("node")


def _on_one_guest(request: Request, privileges: str, *, with_digest: bool = False) -> Translation:
    digests = {"digest": request.vmid} if with_digest and request.vmid else {}
    return Translation([request], [on_guest(request.vmid, privileges), *_sources(request)], digests)


def _sources(request: Request) -> Iterator[Need]:
    """Pricing reads these with the gateway's token, and a denial would tell their size."""
    for volume, _only_read in request.sources():
        if (owner := owner_of(volume)) is None:
            yield {f"/storage/{volume.storage}": "Datastore.Audit Datastore.AllocateSpace Datastore.Allocate"}
        elif owner != request.target or not is_disk(volume):
            yield {
                **on_guest(owner, "VM.Backup VM.Clone VM.Config.Disk"),
                f"/storage/{volume.storage}": "Datastore.Allocate",
            }


def create(call: Call) -> Translation:
    """Which privilege it takes depends on whether the guest exists, and so is left to `payers`."""
    request = _request("create", call)
    if request.vmid is None:
        raise BadRequestError("it names no vmid")
    return Translation([request], list(_sources(request)))


def clone(call: Call) -> Translation:
    request = _request("clone", call)
    request.need("newid")
    return _on_one_guest(request, "VM.Clone")


def update(call: Call) -> Translation:
    return _on_one_guest(_request("update", call), _ANY_CONFIG, with_digest=True)


def unlink(call: Call) -> Translation:
    """It deletes any option, not only a disk, and an option's default can be the larger."""
    params = {"delete" if name == "idlist" else name: value for name, value in call.params.items()}
    return _on_one_guest(_request("update", call, {**params, "delete": call.text("idlist")}), "VM.Config.Disk")


def resize(call: Call) -> Translation:
    return _on_one_guest(_request("resize", call), "VM.Config.Disk", with_digest=True)


def move_disk(call: Call) -> Translation:
    request = _request("move_disk", call)
    translation = _on_one_guest(request, "VM.Config.Disk", with_digest=True)
    if not request.target or request.target == request.vmid:
        return translation
    needs = [*translation.needs, on_guest(request.target, "VM.Config.Disk")]
    return replace(translation, needs=needs, digests={**translation.digests, "target-digest": request.target})


def migrate(call: Call) -> Translation:
    return _on_one_guest(_request("migrate", call), "VM.Migrate")


def snapshot(call: Call) -> Translation:
    """Without RAM it adds nothing, but it could take the name of one that a clone was priced on."""
    return _on_one_guest(_request("snapshot", call), "VM.Snapshot")


def rollback(call: Call) -> Translation:
    request = _request("rollback", call, {**call.params, "snapname": call.text("snapname")})
    return _on_one_guest(request, "VM.Snapshot VM.Snapshot.Rollback")


def start(call: Call) -> Translation:
    return _on_one_guest(_request("start", call), "VM.PowerMgmt")


def resume(call: Call) -> Translation:
    """It starts a guest that hibernates. One that is only paused counts as running already."""
    return _on_one_guest(_request("start", call, {}), "VM.PowerMgmt")


def reboot(call: Call) -> Translation:
    """Pending changes have counted since they were made. But the guest's room must not look free while it is down.

    A VM's task ends when it has stopped, and a daemon then starts it in another.
    """
    return replace(resume(call), aftermath=_RESTART_SECONDS if QEMU in call.segments else 0)


def suspend(call: Call) -> Translation:
    return _on_one_guest(_request("hibernate", call), "VM.PowerMgmt") if call.flag("todisk") else Translation()


def allocate(call: Call) -> Translation:
    request = _request("allocate", call, {**call.params, "storage": call.text("storage")})
    return Translation([request], [{f"/storage/{call.text('storage')}": "Datastore.AllocateSpace"}])


def backup(call: Call) -> Translation:
    """One request for each guest, since they may be of several accounts. `payers` writes out a pool's."""
    options = {name: value for name, value in call.params.items() if name != "vmid"}
    if not (vmids := call.vmids("vmid")):
        return Translation([Request("backup", node=_node(call), params=options)])
    if "pool" in options:
        raise BadRequestError("it names both guests and a pool")
    return _on_each([Request("backup", None, _node(call), vmid, options) for vmid in vmids], "VM.Backup")


def _on_each(requests: Sequence[Request], privileges: str) -> Translation:
    return Translation(requests, [on_guest(request.vmid, privileges) for request in requests])


def _in_bulk(operation: str, call: Call, privileges: str, *passed: str) -> Translation:
    if not (vmids := call.vmids("vms")):
        raise BadRequestError("it would act on every guest. Name the guests in `vms`")
    params = {name: call.params[name] for name in passed if name in call.params}
    return _on_each([Request(operation, None, _node(call), vmid, params, bulk=True) for vmid in vmids], privileges)


def bulk_start(call: Call) -> Translation:
    only_onboot = "node" in call.in_path and not call.flag("force")
    return replace(_in_bulk("start", call, "VM.PowerMgmt"), only_onboot=only_onboot)


def bulk_migrate(call: Call) -> Translation:
    return _in_bulk("migrate", call, "VM.Migrate", "target")


def bulk_suspend(call: Call) -> Translation:
    """A node's `suspendall` always saves to disk."""
    to_disk = "node" in call.in_path or call.flag("to-disk")
    return _in_bulk("hibernate", call, "VM.PowerMgmt", "statestorage") if to_disk else Translation()


def _by_ha(operation: str, call: Call, **params: str) -> Translation:
    vmid = formats.whole(call.text("sid").rpartition(":")[2], "sid", 100)
    return Translation([Request(operation, vmid=vmid, params=params)], [{"/": "Sys.Console"}], aftermath=None)


def ha_add(call: Call) -> Translation:
    """Without a state, HA keeps the guest started."""
    return _by_ha("start", call) if call.text("state") not in ("stopped", "disabled", "ignored") else Translation()


def ha_change(call: Call) -> Translation:
    return ha_add(call) if call.text("state") or "state" in formats.names(call.text("delete")) else Translation()


def ha_migrate(call: Call) -> Translation:
    return _by_ha("migrate", call, target=call.text("node"))


def change_pool(call: Call) -> Translation:
    """Without `vms` it changes a comment or a storage, as a pipeline does with its holds."""
    if not (vmids := call.vmids("vms")):
        return Translation()
    pool = call.text("poolid")
    needs = [{f"/pool/{pool}": "Pool.Allocate"}, *(on_guest(vmid, "VM.Allocate Permissions.Modify") for vmid in vmids)]
    if call.flag("delete"):
        return Translation(needs=needs, leaving=vmids)
    return Translation([Request("transfer", vmid=vmid, params={"pool": pool}) for vmid in vmids], needs)
