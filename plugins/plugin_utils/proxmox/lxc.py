# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""community.proxmox.proxmox: containers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...module_utils._core.errors import QuotaError
from ...module_utils._pve.api.formats import properties
from ...module_utils._pve.gated.intent import Guests, Intent, PlannedCall
from .calls import Calls, flattened, given, guest_intent, property_string, require_node
from .translator import BOOL, DICT, INT, OFF, REQUIRED, STR, Arguments, Translator

_STATES = ["present", "absent", "stopped", "started", "restarted", "template"]
_NEW_VOLUME = re.compile(r"[\w.-]+:\d+\.?\d*")
_VOLUME = {"storage": STR, "volume": STR, "size": INT, "host_path": STR, "options": DICT}


class _Mount(NamedTuple):
    text: str  # what the API gets for an empty slot
    reuse: bool = False  # a filled slot keeps its volume


def _intent(arguments: Arguments) -> Intent:
    name = arguments["hostname"]
    if arguments["state"] != "present":
        return guest_intent(arguments, "lxc", name, None)
    require_node(arguments)
    if arguments["clone"] is not None:
        return guest_intent(arguments, "lxc", name, ([], _clones(arguments)), Guests(vmids=[arguments["clone"]]))
    return guest_intent(arguments, "lxc", name, _calls(arguments))


def _clones(arguments: Arguments) -> list[PlannedCall]:
    """List the calls that may clone it. Cores, memory and disks are the source's, whatever the task says."""
    full = PlannedCall("clone", {"full": 1, **given(arguments, "hostname", "storage")})
    linked = PlannedCall("clone", {"full": 0, **given(arguments, "hostname")}, when={"template": True})
    return [full] if arguments["clone_type"] == "full" else [linked, full]


def _calls(arguments: Arguments) -> Calls:
    """Plan the create and the update. The module merges its arguments, the mount points and `netif`, in that order."""
    mounts, netif = _mounts(arguments), flattened("netif", arguments["netif"])
    own = given(arguments, "cores", "hostname", "memory", "onboot", "swap")
    volumes = flattened("mounts", {name: mount.text for name, mount in mounts.items()})
    force = {"force": 1} if arguments["force"] else {}
    privileged = {} if arguments["unprivileged"] else {"unprivileged": 0}
    create = PlannedCall(
        "create", own | given(arguments, "ostemplate", "storage") | force | privileged | volumes | netif
    )
    if_absent = [create] if arguments["ostemplate"] else []
    if force:  # the module then sends a create, whether or not the container exists
        return if_absent, if_absent
    if not arguments["update"]:
        return [], if_absent
    delete = {"delete": ",".join(arguments["delete"])} if arguments["delete"] else {}
    # `cpus` is sent as `cpulimit` in an update, but as `cpuunits`, a mere weight, in a create.
    cpus = {} if arguments["cpus"] is None else {"cpulimit": arguments["cpus"]}
    reuse = [name for name in volumes if mounts[name].reuse and name not in netif]
    return [PlannedCall("update", own | delete | volumes | cpus | netif, reuse=reuse)], if_absent


def _mounts(arguments: Arguments) -> dict[str, _Mount]:
    mounts = {}
    if arguments["disk"] is not None:
        mounts["rootfs"] = _from_text(arguments["disk"])
    if arguments["disk_volume"] is not None:
        mounts["rootfs"] = _from_fields(arguments["disk_volume"], {})
    for name, text in flattened("mounts", arguments["mounts"]).items():
        mounts[name] = _from_text(str(text))
    for volume in arguments["mount_volumes"] or []:
        mounts[volume["id"]] = _from_fields(volume, {"mp": volume["mountpoint"]})
    return mounts


def _from_text(text: str) -> _Mount:
    options = properties(text, "volume")
    # The module would take these for its own fields, and build another volume than the string names.
    if "volume" not in options or options.keys() & {"storage", "host_path"}:
        raise QuotaError(f"{text!r} must start with its volume, as in `tank:8,mp=/data`")
    volume = options.pop("volume")
    options.pop("size", None)
    return _Mount(property_string(volume, options), reuse=bool(_NEW_VOLUME.fullmatch(volume)))


def _from_fields(fields: Arguments, first_options: Mapping[str, Any]) -> _Mount:
    options = {**first_options, **(fields["options"] or {})}
    if fields["storage"] is None or fields["size"] is None:
        if fields["host_path"] is None:
            raise QuotaError("a volume needs both storage and size, or else host_path")
        return _Mount(property_string(fields["host_path"], options))
    is_new = fields["volume"] is None
    volume = f"{fields['storage']}:{fields['size'] if is_new else fields['volume']}"
    return _Mount(property_string(volume, options), reuse=is_new)


def _already_absent(arguments: Arguments) -> dict[str, Any]:
    vmid, name = arguments["vmid"], arguments["hostname"]
    return {"vmid": vmid, "msg": f"VM {f'{name} ({vmid})' if name and vmid else name or vmid} is already absent."}


LXC = Translator(
    priced={
        **dict.fromkeys(("disk", "hostname", "node", "ostemplate", "pool"), STR),
        **dict.fromkeys(("clone", "cores", "cpus", "memory", "swap", "vmid"), INT),
        **dict.fromkeys(("mounts", "netif"), DICT),
        "clone_type": {**STR, "default": "opportunistic", "choices": ["full", "linked", "opportunistic"]},
        "delete": {"type": "list", "elements": "str"},
        "disk_volume": {**DICT, "options": _VOLUME},
        "force": OFF,
        "mount_volumes": {
            "type": "list",
            "elements": "dict",
            "options": {**_VOLUME, **dict.fromkeys(("id", "mountpoint"), REQUIRED)},
        },
        "onboot": BOOL,
        "state": {**STR, "default": "present", "choices": _STATES},
        "storage": {**STR, "default": "local"},
        "unprivileged": {**BOOL, "default": True},
        "update": {**BOOL, "default": True},
    },
    free="""
        cmode cpuunits description destroy_unreferenced_disks features hookscript ip_address mount_devices nameserver
        ostype password pubkey purge searchdomain startup tags timeout timezone
    """,
    intent=_intent,
    filled_in=lambda _arguments: {"vmid": "vmid", "pool": "pool"},
    already_absent=_already_absent,
)
