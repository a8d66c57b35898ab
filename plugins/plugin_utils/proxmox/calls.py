# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the translators share: from a module's arguments to the guest that it means, and the calls that it makes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._core.errors import QuotaError
from ...module_utils._pve.gated.intent import Guests, Intent, PlannedCall
from .translator import Arguments

Calls = tuple[list[PlannedCall], list[PlannedCall]]  # those for a guest that is present, and for one that is absent

_ADDRESSING = ("node", "pool", "vmid")
_SECRETS = ("cipassword", "password")


def guest(vmid: int | None, name: str | None) -> Guests:
    """Name the guest that a task means. The modules ignore the name when there is a VMID."""
    if not vmid and not name:
        raise QuotaError("the task names no guest: give it a vmid")
    return Guests(vmids=[vmid]) if vmid else Guests(name=name)


def guest_intent(
    arguments: Arguments, kind: str, name: str | None, calls: Calls | None, source: Guests | None = None
) -> Intent:
    """Make the intent of proxmox_kvm or proxmox. Without `calls`, the task only brings its guest into its `state`."""
    state = None if calls else arguments["state"]
    if_present, if_absent = calls or (_state_calls(arguments["state"], arguments["force"]), [])
    return Intent(
        guests=guest(arguments["vmid"], name),
        type=kind,
        pool=arguments["pool"],
        node=arguments["node"],
        source=source,
        if_present=if_present,
        if_absent=if_absent,
        only_frees=state in ("absent", "stopped", "current"),
        removes_guest=state == "absent",
    )


def require_node(arguments: Arguments) -> None:
    if not arguments["node"]:
        raise QuotaError("node is missing: name the node of the guest")


def _state_calls(state: str, force: bool | None) -> list[PlannedCall]:
    """List the calls for any state but `present`. Without `force`, the modules remove no guest that runs."""
    calls = {
        "started": PlannedCall("start"),
        "stopped": PlannedCall("stop"),
        "absent": PlannedCall("destroy", when={} if force else {"running": False}),
        "hibernated": PlannedCall("hibernate"),
        "template": PlannedCall("update", {"template": 1}),
    }
    return [calls[state]] if state in calls else []


def given(arguments: Arguments, *names: str) -> dict[str, Any]:
    """The named arguments that are set, with booleans as the API takes them."""
    values = {name: arguments[name] for name in names if arguments[name] is not None}
    return {name: int(value) if isinstance(value, bool) else value for name, value in values.items()}


def property_string(first: str, options: Mapping[str, Any]) -> str:
    return ",".join([first, *(f"{name}={value}" for name, value in options.items())])


def flattened(argument: str, entries: Arguments | None) -> dict[str, Any]:
    """Turn a dictionary into API parameters. The modules send each key, whether or not it belongs in that argument."""
    params = {str(name): value for name, value in (entries or {}).items() if name not in _SECRETS}
    for name, value in params.items():
        if name in _ADDRESSING:
            raise QuotaError(f"{name} does not belong under {argument}: make it an argument of the task")
        if not isinstance(value, str | int | float | None):
            raise QuotaError(f"{argument}.{name} must be a string such as Proxmox's own config has")
    return params
