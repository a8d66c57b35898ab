# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The table of operations: each one's price, parameters, routes, privileges and effects."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..api.guests import CONFIG_KEYS, LXC, QEMU
from . import create, disks, effects, guests, snapshots, transfer, update
from .changes import GuestChanges
from .effects import DEVICES, NODE, RUNNING, SIZE, Effect, effect
from .request import Request

# In a route, `(a|b)` is either, `{name}` is one segment of the path, and `{name...}` is all the rest.
GUEST, VM, CT = (f"/nodes/{{node}}/{kind}/{{vmid}}" for kind in ("(qemu|lxc)", QEMU, LXC))

_OF_A_NEW_GUEST = {
    QEMU: f"{CONFIG_KEYS[QEMU]} archive live-restore",
    LXC: f"{CONFIG_KEYS[LXC]} ignore-unpack-errors ostemplate password restore ssh-public-keys",
}
_ANY_CONFIG = " ".join(
    f"VM.Config.{area}" for area in ("CPU", "Memory", "Disk", "CDROM", "Network", "HWType", "Options", "Cloudinit")
)


@dataclass(frozen=True)
class Operation:
    price: Callable[[GuestChanges, Request], None]  # does to copies of the guests what Proxmox will do
    # Those that `price` reads or that take nothing. Any other is refused, or `memory_mib: 8192` would be priced as 512.
    parameters: str = ""
    by_type: Mapping[str, str] = field(default_factory=dict)  # more parameters, for a VM and for a container
    routes: Sequence[str] = ()  # the calls that are just this operation, with the path's variables as parameters
    privileges: str = ""  # the gateway asks for one of these on the guest before it tells a price
    effect: Callable[[Request], Effect] = effects.on_everything  # on the guest that is charged
    repeatable: bool | Callable[[Request], bool] = False  # doing it twice adds no more than doing it once
    charged: str = ""  # the parameter that names the guest that is charged, if that is not `vmid`
    makes_guest: bool = False
    restores: bool = False  # a create can too, by its parameters
    adds_backup: bool = False  # its `vmid` can be a list
    adds_file: bool = False  # to a storage, whose account pays
    changes_pool: bool = False
    any_vmid: bool = False  # Proxmox takes it for any VMID, with no right on a guest and even if there is none


# An entry has its price and parameters, then the gateway's routes and privileges, then how it bears on other requests.
OPERATIONS: Mapping[str, Operation] = {
    "create": Operation(
        create.create, "bwlimit force ha-managed start storage unique", _OF_A_NEW_GUEST,
        routes=["POST /nodes/{node}/(qemu|lxc)"],
        effect=effects.of_settings, repeatable=True, makes_guest=True),
    "restore": Operation(  # the API knows it as a create
        create.restore, "archive bwlimit force ha-managed start storage unique", _OF_A_NEW_GUEST,
        makes_guest=True, restores=True),
    "clone": Operation(
        create.clone, "bwlimit description format full hostname name newid snapname storage target",
        routes=[f"POST {GUEST}/clone"], privileges="VM.Clone",
        effect=effect(), repeatable=True, charged="newid", makes_guest=True),
    "update": Operation(
        update.update, "background_delay delete digest revert skiplock", CONFIG_KEYS,
        routes=[f"PUT {GUEST}/config", f"POST {VM}/config"], privileges=_ANY_CONFIG,
        effect=effects.of_settings,
        repeatable=lambda request: all(drive.cloud_init or not drive.new_disk for drive in request.drives)),
    "resize": Operation(
        disks.resize, "digest disk size skiplock",
        routes=[f"PUT {GUEST}/resize"], privileges="VM.Config.Disk",
        effect=effect([SIZE, DEVICES]), repeatable=lambda request: not request.params.get("size", "").startswith("+")),
    "move_disk": Operation(
        disks.move_disk,
        "bwlimit delete digest disk format storage target-digest target-disk target-vmid target-volume volume",
        routes=[f"POST {VM}/move_disk", f"POST {CT}/move_volume"], privileges="VM.Config.Disk",
        effect=effect([SIZE, DEVICES], [DEVICES]), charged="target-vmid"),
    "allocate": Operation(
        disks.allocate, "filename format size storage",
        routes=["POST /nodes/{node}/storage/{storage}/content"], privileges="VM.Config.Disk",
        effect=effect([SIZE, DEVICES]), any_vmid=True),
    "migrate": Operation(
        guests.migrate, """bwlimit force migration_network migration_type online restart target target-storage
        targetstorage timeout with-conntrack-state with-local-disks""",
        routes=[f"POST {GUEST}/migrate"], privileges="VM.Migrate",
        effect=effect([NODE], [SIZE, RUNNING]), repeatable=True),
    "snapshot": Operation(
        snapshots.snapshot, "description snapname vmstate",
        routes=[f"POST {GUEST}/snapshot"], privileges="VM.Snapshot",
        effect=effects.of_snapshot),
    "rollback": Operation(
        snapshots.rollback, "snapname start",
        routes=[f"POST {GUEST}/snapshot/{{snapname}}/rollback"], privileges="VM.Snapshot VM.Snapshot.Rollback",
        repeatable=True),
    "start": Operation(
        guests.start, "debug machine skiplock timeout",
        routes=[f"POST {GUEST}/status/start"], privileges="VM.PowerMgmt",
        effect=effect([RUNNING], [SIZE, NODE]), repeatable=True),
    "hibernate": Operation(
        snapshots.hibernate, "skiplock statestorage todisk", privileges="VM.PowerMgmt",
        effect=effect([SIZE], [SIZE, RUNNING])),
    "backup": Operation(
        guests.backup, """bwlimit compress exclude-path fleecing ionice job-id lockwait mailnotification mailto mode
        notes-template notification-mode notification-policy notification-target pbs-change-detection-mode performance
        pigz protected prune-backups quiet remove stdexcludes stop stopwait storage zstd""",
        privileges="VM.Backup", effect=effect(), adds_backup=True),
    "transfer": Operation(
        transfer.transfer, "allow-move", privileges="VM.Allocate Permissions.Modify",
        repeatable=True, changes_pool=True),
    "upload": Operation(  # it has no route, as the gateway takes `size` from its body
        disks.upload, "size storage", effect=effect(), adds_file=True),
    "stop": Operation(guests.stop, effect=effect(), repeatable=True),
    "destroy": Operation(guests.destroy, effect=effect(), repeatable=True),
}  # fmt: skip
