# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""community.proxmox.proxmox_disk and proxmox_nic: one device of a virtual machine."""

from __future__ import annotations

import re

from ...module_utils._core.errors import QuotaError
from ...module_utils._pve.gated.intent import Intent, PlannedCall
from .calls import given, guest, property_string
from .translator import BOOL, INT, REQUIRED, STR, Arguments, Translator


def _disk_intent(arguments: Arguments) -> Intent:
    state = arguments["state"]
    return Intent(
        guests=guest(arguments["vmid"], arguments["name"]),
        type="qemu",
        if_present={"present": _attach, "resized": _resize, "moved": _move}.get(state, _detach)(arguments),
        needs_slot=arguments["disk"] if state in ("resized", "moved") else None,
        only_frees=state in ("absent", "detached"),
    )


def _detach(arguments: Arguments) -> list[PlannedCall]:
    disk, destroys = arguments["disk"], arguments["state"] == "absent"
    if disk.startswith("unused") and not destroys:
        return []
    return [PlannedCall("update", {"delete": disk, "force": int(destroys)}, when={"filled": disk})]


def _attach(arguments: Arguments) -> list[PlannedCall]:
    """Fill a slot. Unless that is forced, a filled one keeps its volume whatever `size` says, but for an ISO image."""
    disk, create, iso = arguments["disk"], arguments["create"], arguments["iso_image"]
    # `serial` and `wwn` are free text, in which a comma starts another option.
    options = given(arguments, "format", "media", "serial", "wwn")
    calls = []
    if create != "forced" and iso is not None:
        calls.append(PlannedCall("update", {disk: property_string(iso, options)}, when={"filled": disk}))
    if create != "disabled" and (volume := _new_volume(arguments)):
        when = {} if create == "forced" else {"empty": disk}
        calls.append(PlannedCall("update", {disk: property_string(volume, options)}, when=when))
    return calls


def _new_volume(arguments: Arguments) -> str | None:
    storage: str | None = arguments["storage"]
    if arguments["import_from"]:
        return f"{storage}:0,import-from={arguments['import_from']}"
    if arguments["iso_image"] is not None:
        return str(arguments["iso_image"])
    return f"{storage}:{arguments['size']}" if storage and arguments["media"] != "cdrom" else storage


def _resize(arguments: Arguments) -> list[PlannedCall]:
    if not arguments["size"]:
        raise QuotaError("`state: resized` needs size")
    return [PlannedCall("resize", given(arguments, "disk", "size"), when={"filled": arguments["disk"]})]


def _move(arguments: Arguments) -> list[PlannedCall]:
    disk, storage = arguments["disk"], arguments["target_storage"]
    params = {
        "disk": disk,
        "storage": storage,
        "target-vmid": arguments["target_vmid"],
        "target-disk": arguments["target_disk"],
        "delete": bool(arguments["delete_moved"]),
    }
    when = {"filled": disk, **({"off_storage": {"slot": disk, "storage": storage}} if storage else {})}
    return [PlannedCall("move_disk", given(params, *params), when=when)]


def _nic_intent(arguments: Arguments) -> Intent:
    interface, removes = arguments["interface"], arguments["state"] == "absent"
    if not re.fullmatch(r"net\d+", interface, re.ASCII):
        raise QuotaError(f"interface takes net0, net1 and so on, not {interface!r}")
    if removes:
        call = PlannedCall("update", {"delete": interface}, when={"filled": interface})
    else:
        # The module writes the whole NIC anew, so a rate that the task leaves out is removed.
        model = f"{arguments['model']}={arguments['mac']}" if arguments["mac"] else arguments["model"]
        options = {name: arguments[name] for name in ("bridge", "rate", "tag") if arguments[name]}
        if arguments["trunks"]:
            options["trunks"] = ";".join(map(str, arguments["trunks"]))
        call = PlannedCall("update", {interface: property_string(model, options)})
    return Intent(
        guests=guest(arguments["vmid"], arguments["name"]), type="qemu", if_present=[call], only_frees=removes
    )


DISK = Translator(
    priced={
        **dict.fromkeys(("format", "import_from", "iso_image", "media", "name", "serial", "size", "storage"), STR),
        **dict.fromkeys(("target_disk", "target_storage", "wwn"), STR),
        **dict.fromkeys(("target_vmid", "vmid"), INT),
        "create": {**STR, "default": "regular", "choices": ["disabled", "regular", "forced"]},
        "delete_moved": BOOL,
        "disk": REQUIRED,
        "state": {**STR, "default": "present", "choices": ["present", "resized", "detached", "moved", "absent"]},
    },
    free="""
        aio backup bps_max_length bps_rd_max_length bps_wr_max_length bwlimit cache cyls detect_zeroes discard heads
        iops iops_max iops_max_length iops_rd iops_rd_max iops_rd_max_length iops_wr iops_wr_max iops_wr_max_length
        iothread mbps mbps_max mbps_rd mbps_rd_max mbps_wr mbps_wr_max queues replicate rerror ro scsiblock secs shared
        snapshot ssd timeout trans werror
    """,
    intent=_disk_intent,
    filled_in=lambda _arguments: {"vmid": "source"},  # with `target_vmid`, the guest that is charged is that one
)

NIC = Translator(
    priced={
        **dict.fromkeys(("bridge", "mac", "name"), STR),
        "interface": REQUIRED,
        "model": {**STR, "default": "virtio"},
        "rate": {"type": "float"},
        "state": {**STR, "default": "present", "choices": ["present", "absent"]},
        "tag": INT,
        "trunks": {"type": "list", "elements": "int"},
        "vmid": INT,
    },
    free="firewall link_down mtu queues",
    intent=_nic_intent,
    supports_check_mode=True,
)
