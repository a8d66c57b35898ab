# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""community.proxmox.proxmox_kvm: virtual machines."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._core.errors import QuotaError
from ...module_utils._pve.gated.intent import Guests, Intent, PlannedCall
from .calls import Calls, flattened, given, guest, guest_intent, property_string, require_node
from .translator import BOOL, DICT, INT, OFF, REQUIRED, STR, Arguments, Translator

_STATES = ["present", "absent", "stopped", "started", "restarted", "current", "template", "paused", "hibernated"]
# In the order in which the module merges them, a later one winning.
_DICTIONARIES = "audio hostpci ide ipconfig net numa parallel sata scsi serial usb virtio virtiofs".split()  # noqa: SIM905
# An update leaves these out, and the EFI and TPM disks, unless `update_unsafe` is set.
_UNSAFE = ("ide", "net", "sata", "scsi", "virtio", "virtiofs")
# Settings that cost nothing, and over which Proxmox can fail an update after it has written others.
_CAN_FAIL = """
    acpi agent allow_ksm autostart bios boot bootdisk cicustom cipassword citype ciupgrade ciuser freeze
    hookscript hotplug hugepages keyboard localtime lock machine migrate_downtime migrate_speed nameservers ostype
    protection reboot rng0 scsihw searchdomains shares smbios spice_enhancements sshkeys startdate startup tablet tags
    tdf vga watchdog
"""
# Raw QEMU arguments that cannot add CPUs, memory, disks or devices. Pricing gets any others, and refuses them.
_HARMLESS_ARGS = re.compile(
    r"""(?: \s* --? (?: (?:acpitable|chardev|fw_cfg|k|rtc|serial|smbios|uuid|vnc) \s+ (?:[^\s'"\\]|'[^']*'|"[^"\\]*")+
                      | no-hpet | no-reboot | no-shutdown
                    ) (?!\S) )* \s*""",
    re.VERBOSE,
)


def _intent(arguments: Arguments) -> Intent:
    if _clones(arguments):
        return _clone(arguments)
    if arguments["clone"] and (arguments["newid"] or not arguments["vmid"]):
        raise QuotaError("with clone, `migrate` or another state than present acts on the source: use a second task")
    return guest_intent(arguments, "qemu", arguments["name"], _calls(arguments))


def _clones(arguments: Arguments) -> bool:
    return bool(arguments["clone"]) and arguments["state"] == "present" and not arguments["migrate"]


def _calls(arguments: Arguments) -> Calls | None:
    """Pick the calls in the module's own order: `delete`, `revert` and `migrate` each act alone, whatever the state."""
    state, node = arguments["state"], arguments["node"]
    if settings := given(arguments, "delete", "revert"):
        return [PlannedCall("update", settings)], []
    if state != "present" and not arguments["migrate"]:
        return None
    require_node(arguments)
    if arguments["migrate"]:
        return [PlannedCall("migrate", {"target": node}, when={"off_node": node})], []
    if arguments["update"]:
        # `vcpus` can raise a running VM's load on its node. A new VM is charged all its cores there.
        settings = _params(arguments, unsafe=arguments["update_unsafe"]) | given(arguments, "vcpus")
        return [PlannedCall("update", settings, more_settings=any(name in arguments for name in _CAN_FAIL.split()))], []
    archive = given(arguments, "archive") if arguments["archive"] else {}
    params = archive | given(arguments, "storage") | _params(arguments, unsafe=True)
    return [], [PlannedCall("restore" if params.get("archive") else "create", params)]


def _clone(arguments: Arguments) -> Intent:
    """Make a clone's intent. `vmid` is the source, whose cores, memory and disks it gets whatever the task says."""
    return Intent(
        guests=Guests(vmids=[arguments["newid"]]) if arguments["newid"] else Guests(),
        type="qemu",
        pool=arguments["pool"],
        source=guest(arguments["vmid"], arguments["clone"] or arguments["name"]),
        if_absent=[PlannedCall("clone", given(arguments, "full", "name", "snapname", "storage", "target"))],
    )


def _params(arguments: Arguments, *, unsafe: bool) -> dict[str, Any]:
    params = given(arguments, "cores", "cpu", "kvm", "memory", "name", "onboot", "sockets", "template")
    if unsafe and (efi := arguments["efidisk0"]):
        options = given(efi, "format", "efitype", "pre_enrolled_keys")
        options = {name.replace("_", "-"): value for name, value in options.items()}
        params["efidisk0"] = property_string(f"{efi['storage']}:1", options)
    if unsafe and (tpm := arguments["tpmstate0"]):
        params["tpmstate0"] = f"{tpm['storage']}:1,version=v{tpm['version']}"
    for argument in (name for name in _DICTIONARIES if unsafe or name not in _UNSAFE):
        entries = flattened(argument, arguments[argument])
        if clashes := [name for name in entries if name in _DICTIONARIES]:  # it would replace that whole argument
            raise QuotaError(f"{clashes[0]} under {argument} needs the number of its slot, as in {clashes[0]}0")
        params |= entries
    if not _HARMLESS_ARGS.fullmatch(arguments["args"] or ""):
        params["args"] = arguments["args"]
    return params


def _filled_in(arguments: Arguments) -> dict[str, str]:
    return {"pool": "pool", **({"newid": "vmid", "vmid": "source"} if _clones(arguments) else {"vmid": "vmid"})}


def _already_absent(arguments: Arguments) -> dict[str, Any]:
    vmid, name = arguments["vmid"], arguments["name"]
    return {"vmid": vmid} if vmid else {"msg": f"VM with name = {name} is already absent"}


KVM = Translator(
    priced={
        **dict.fromkeys(("archive", "args", "clone", "cpu", "delete", "name", "node", "pool", "revert"), STR),
        **dict.fromkeys(("snapname", "storage", "target"), STR),
        **dict.fromkeys(("cores", "memory", "newid", "sockets", "vcpus", "vmid"), INT),
        **dict.fromkeys(_DICTIONARIES, DICT),
        **dict.fromkeys(("force", "kvm", "onboot", "template"), BOOL),
        **dict.fromkeys(("migrate", "update", "update_unsafe"), OFF),
        "full": {**BOOL, "default": True},
        "state": {**STR, "default": "present", "choices": _STATES},
        "efidisk0": {**DICT, "options": {"storage": STR, "format": STR, "efitype": STR, "pre_enrolled_keys": BOOL}},
        "tpmstate0": {**DICT, "options": {"storage": REQUIRED, "version": {**STR, "default": "2.0"}}},
    },
    free=f"""
        {_CAN_FAIL} balloon cpulimit cpuunits description destroy_unreferenced_disks digest format numa_enabled purge
        skiplock timeout with_local_disks
    """,
    intent=_intent,
    filled_in=_filled_in,
    already_absent=_already_absent,
)
