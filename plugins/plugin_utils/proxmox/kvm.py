# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""community.proxmox.proxmox_kvm: virtual machines."""

from __future__ import annotations

from typing import Any

from ...module_utils._core.errors import QuotaError
from ...module_utils._pve.gated.intent import Call, Guests, Intent
from .translator import BOOL, DICT, INT, OFF, REQUIRED, STR, Arguments, Translator, given, guest, property_string, slots

_STATES = ["present", "absent", "stopped", "started", "restarted", "current", "template", "paused", "hibernated"]
# An update leaves these out, and the EFI and TPM disks, unless `update_unsafe` is set.
_UNSAFE = ("ide", "net", "sata", "scsi", "virtio")
_NOT_COUNTED = ("audio", "ipconfig", "numa", "parallel", "serial", "usb", "virtiofs")


def _intent(arguments: Arguments) -> Intent:
    for kind in _NOT_COUNTED:
        slots(arguments, kind, kind)
    if arguments["clone"] is not None:
        return _clone(arguments)
    if_present, if_absent = _calls(arguments)
    return Intent(
        guests=guest(arguments["vmid"], arguments["name"]),
        type="qemu",
        pool=arguments["pool"],
        node=arguments["node"],
        if_present=if_present,
        if_absent=if_absent,
    )


def _calls(arguments: Arguments) -> tuple[list[Call], list[Call]]:
    """In the module's own order: `delete`, `revert` and `migrate` each act alone, whatever the state."""
    state, node = arguments["state"], arguments["node"]
    if settings := given(arguments, "delete", "revert"):
        return [Call("update", settings)], []
    if (arguments["migrate"] or state == "present") and not node:
        raise QuotaError("node is missing: name the node of the guest")
    if arguments["migrate"]:
        return [Call("migrate", {"target": node}, when={"off_node": node})], []
    if state == "hibernated":
        raise QuotaError("the gate cannot price the volume that hibernation writes: use `state: stopped`")
    if state != "present":
        return [Call("start")] if state == "started" else [], []
    if arguments["update"]:
        return [Call("update", _settings(arguments) | (_devices(arguments) if arguments["update_unsafe"] else {}))], []
    params = _settings(arguments) | _devices(arguments) | given(arguments, "archive", "storage")
    return [], [Call("restore" if arguments["archive"] else "create", params)]


def _clone(arguments: Arguments) -> Intent:
    """Here `vmid` is the source, and cores, memory and disks are the source's whatever the task says."""
    if arguments["state"] != "present" or arguments["migrate"]:
        raise QuotaError("with clone, `migrate` or another state than present acts on the source: use a second task")
    return Intent(
        guests=Guests(vmids=[arguments["newid"]] if arguments["newid"] else []),
        type="qemu",
        pool=arguments["pool"],
        source=guest(arguments["vmid"], arguments["clone"] or arguments["name"]),
        if_absent=[Call("clone", given(arguments, "full", "snapname", "storage", "target"))],
    )


def _settings(arguments: Arguments) -> dict[str, Any]:
    return given(arguments, "args", "cores", "cpu", "memory", "sockets") | slots(arguments, "hostpci", "hostpci")


def _devices(arguments: Arguments) -> dict[str, str]:
    devices = {name: value for kind in _UNSAFE for name, value in slots(arguments, kind, kind).items()}
    if efi := arguments["efidisk0"]:
        options = given(efi, "format", "efitype", "pre_enrolled_keys")
        options = {name.replace("_", "-"): value for name, value in options.items()}
        devices["efidisk0"] = property_string(f"{efi['storage']}:1", options)
    if tpm := arguments["tpmstate0"]:
        devices["tpmstate0"] = f"{tpm['storage']}:1,version=v{tpm['version']}"
    return devices


KVM = Translator(
    priced={
        **dict.fromkeys(("archive", "args", "clone", "cpu", "delete", "name", "node", "pool", "revert"), STR),
        **dict.fromkeys(("snapname", "storage", "target"), STR),
        **dict.fromkeys(("cores", "memory", "newid", "sockets", "vmid"), INT),
        **dict.fromkeys(("hostpci", *_UNSAFE, *_NOT_COUNTED), DICT),
        **dict.fromkeys(("migrate", "update", "update_unsafe"), OFF),
        "full": {**BOOL, "default": True},
        "state": {**STR, "default": "present", "choices": _STATES},
        "efidisk0": {**DICT, "options": {"storage": STR, "format": STR, "efitype": STR, "pre_enrolled_keys": BOOL}},
        "tpmstate0": {**DICT, "options": {"storage": REQUIRED, "version": {**STR, "default": "2.0"}}},
    },
    free="""
        acpi agent allow_ksm autostart balloon bios boot bootdisk cicustom cipassword citype ciupgrade ciuser cpulimit
        cpuunits description destroy_unreferenced_disks digest force format freeze hookscript hotplug hugepages keyboard
        kvm localtime lock machine migrate_downtime migrate_speed nameservers numa_enabled onboot ostype protection
        purge reboot rng0 scsihw searchdomains shares skiplock smbios spice_enhancements sshkeys startdate startup
        tablet tags tdf template timeout vcpus vga watchdog with_local_disks
    """,
    intent=_intent,
    vmid_argument=lambda arguments: "vmid" if arguments["clone"] is None else "newid",
    takes_pool=True,
)
