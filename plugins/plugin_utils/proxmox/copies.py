# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""community.proxmox.proxmox_snap and proxmox_backup: snapshots and backups, of either type of guest."""

from __future__ import annotations

from ...module_utils._core.errors import QuotaError
from ...module_utils._pve.api.formats import whole
from ...module_utils._pve.gated.intent import Guests, Intent, PlannedCall
from .calls import given, guest
from .translator import REQUIRED, STR, Arguments, Translator


def _snapshot_intent(arguments: Arguments) -> Intent:
    vmid = whole(arguments["vmid"], "vmid", least=1) if arguments["vmid"] else None
    name, state = arguments["snapname"], arguments["state"]
    calls = {
        "present": [
            PlannedCall("snapshot", {"snapname": name, "vmstate": arguments["vmstate"]}, when={"no_snapshot": name})
        ],
        "rollback": [PlannedCall("rollback", {"snapname": name})],
    }
    return Intent(
        guests=guest(vmid, arguments["hostname"]),
        if_present=calls.get(state, ()),
        only_frees=state == "absent",
        removes_snapshot=name if state == "absent" else None,
    )


def _backup_intent(arguments: Arguments) -> Intent:
    node = arguments["node"] or None
    if arguments["mode"] == "include" and arguments["vmids"]:
        guests = Guests(vmids=arguments["vmids"], node=node)
    elif arguments["mode"] == "pool" and arguments["pool"]:
        guests = Guests(pool=arguments["pool"], node=node)
    else:
        raise QuotaError(
            "a backup is of one user's guests: use `mode: include` with vmids, or `mode: pool` with the user's pool"
        )
    return Intent(guests=guests, if_present=[PlannedCall("backup", given(arguments, "storage"))])


SNAPSHOT = Translator(
    priced={
        **dict.fromkeys(("hostname", "vmid"), STR),
        "snapname": {**STR, "default": "ansible_snap"},
        "state": {**STR, "default": "present", "choices": ["present", "absent", "rollback"]},
        "vmstate": {"type": "bool", "default": False},
    },
    free="description force retention timeout unbind",
    intent=_snapshot_intent,
    supports_check_mode=True,
)

BACKUP = Translator(
    priced={
        **dict.fromkeys(("node", "pool"), STR),
        "mode": {**STR, "required": True, "choices": ["include", "all", "pool"]},
        "storage": REQUIRED,
        "vmids": {"type": "list", "elements": "int"},
    },
    free="""
        backup_mode bandwidth change_detection_mode compress compression_threads description fleecing
        notification_mode performance_tweaks protected retention wait wait_timeout
    """,
    intent=_backup_intent,
    filled_in=lambda _arguments: {},
    supports_check_mode=True,
)
