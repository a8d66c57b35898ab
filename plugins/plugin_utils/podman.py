# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Translate a containers.podman.podman_container task for admission, and add the labels of a workspace."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict
from fractions import Fraction
from typing import Any

from ansible.module_utils.common.validation import check_type_bool, check_type_dict, check_type_list

from ..module_utils._core.amounts import KIB, MIB, MILLI
from ..module_utils._core.errors import QuotaError
from ..module_utils._podman.client import DEFAULT_CPU_PERIOD, Size
from ..module_utils._podman.request import WorkspaceRequest
from ..module_utils._podman.values import MOST_BYTES, number, positive, user_name
from ..module_utils._podman.workspaces import LABEL_PREFIX, labels_for
from .translated import TranslatedTask

MODULE = "containers.podman.podman_container"

_STATES = {"started": "started", "present": "created", "created": "created", "stopped": "stopped", "absent": "absent"}
_ALIASES = {
    "ipc_mode": "ipc",
    "labels": "label",
    "net": "network",
    "network_mode": "network",
    "pid_mode": "pid",
    "restart": "force_restart",
    "userns_mode": "userns",
}
_NAMESPACES = ("cgroupns", "ipc", "network", "pid", "userns", "uts")
_UNPRICED = {
    "generate_systemd": "systemd would start the workspace without admission",
    "requires": "Podman would start those containers too, without admission",
}
_PRICED_FLAGS = ("cgroup-conf", "cgroups", "cpu-period", "cpu-quota", "cpus", "label", "memory", "name", "replace")
_UNITS = "bkmgtp"
_MEMORY = re.compile(rf"([0-9.]+) ?([{_UNITS[1:]}])?i?b?", re.IGNORECASE)


def translate(arguments: Mapping[str, Any], user: str) -> TranslatedTask:
    user = user_name(user)
    given = _canonical(arguments)
    state = _STATES.get(str(given.get("state", "started")))
    if state is None:
        raise QuotaError(f"{MODULE} with state {given['state']} cannot be admitted. Use one of {', '.join(_STATES)}")
    if not str(given.get("name", "")):
        raise QuotaError(f"{MODULE} needs the name of the workspace")

    size = None
    if state != "absent":
        _refuse_unpriced(given)
        if given.get("image"):  # without one, the module can only act on a container that exists
            size = Size(_cores(given), _memory(given))
            given["label"] = _labels(_typed(given, "label", check_type_dict) or {}, labels_for(user, size))
    restart = bool(_typed(given, "force_restart", check_type_bool))
    request = WorkspaceRequest(str(given["name"]), state, size, restart, str(given.get("executable", "podman")))
    task = {**asdict(request), "size": size and list(size)}
    return TranslatedTask({"task": task}, lambda _admission: dict(given))


def _canonical(arguments: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in arguments.items() if value is not None}
    for alias, name in _ALIASES.items():
        if alias in given and name in given:
            raise QuotaError(f"{MODULE} is given both {name} and its alias {alias}. Keep one")
        if alias in given:
            given[name] = given.pop(alias)
    return given


def _typed(given: Mapping[str, Any], name: str, check: Callable[[Any], Any]) -> Any:
    """An argument as the module will read it."""
    try:
        return check(given[name]) if name in given else None
    except TypeError as error:
        raise QuotaError(f"The {name} of {MODULE} cannot be read: {error}") from error


def _refuse_unpriced(given: Mapping[str, Any]) -> None:
    for name, reason in _UNPRICED.items():
        if given.get(name):
            raise QuotaError(f"{MODULE} with {name} cannot be admitted, as {reason}. Leave it out")
    overrides = {"cpu.max", "memory.max"} & set(_typed(given, "cgroup_conf", check_type_dict) or ())
    if overrides or given.get("cgroups") == "disabled":
        setting = f"{min(overrides)} in cgroup_conf" if overrides else "cgroups: disabled"
        raise QuotaError(f"{MODULE} with {setting} cannot be admitted, as that undoes its limits. Leave it out")
    for name in _NAMESPACES:
        for mode in _typed(given, name, check_type_list) or ():
            _refuse_joining(name, str(mode))
    for argument in map(str, _typed(given, "cmd_args", check_type_list) or ()):
        # In any other form, there is no telling a flag from a value, or from the image.
        flag = re.match(r"--([a-z0-9-]+)=", argument)
        if flag is None:
            raise QuotaError("Each of cmd_args must read --flag=value, such as --init=true, to be admitted")
        if flag[1] in (*_PRICED_FLAGS, "requires"):
            raise QuotaError(f"--{flag[1]} in cmd_args cannot be priced. Use the options of {MODULE} instead")
        if flag[1] in (*_NAMESPACES, "net"):
            _refuse_joining(flag[1], argument[flag.end() :])


def _refuse_joining(namespace: str, mode: str) -> None:
    if mode.startswith("container:"):
        raise QuotaError(
            f"{MODULE} with {namespace}: {mode} cannot be admitted, as Podman would start that container too, "
            "without admission. Put both in a pod instead"
        )


def _cores(given: Mapping[str, Any]) -> int:
    if "cpus" in given and given.keys() & {"cpu_quota", "cpu_period"}:
        raise QuotaError("Podman takes either cpus, or cpu_quota with cpu_period. Keep one")
    if "cpus" in given:
        return positive(given["cpus"], "cpus", MILLI)
    if "cpu_quota" not in given:
        raise QuotaError(f"The workspace {given['name']} needs a CPU limit. Add one, such as `cpus: 2`")
    period = number(given.get("cpu_period", 0), "cpu_period") or DEFAULT_CPU_PERIOD
    return math.ceil(Fraction(positive(given["cpu_quota"], "cpu_quota") * MILLI) / period)


def _memory(given: Mapping[str, Any]) -> int:
    if "memory" not in given:
        raise QuotaError(f"The workspace {given['name']} needs a memory limit. Add one, such as `memory: 4g`")
    written = _MEMORY.fullmatch(str(given["memory"]))
    if written is None:
        raise QuotaError(f"memory must be a size such as 512m or 4g, not {given['memory']!r:.80}")
    memory = int(number(written[1], "memory", most=MOST_BYTES) * KIB ** _UNITS.index((written[2] or "b").lower()))
    if memory < MIB:
        raise QuotaError(f"memory: {given['memory']} is only {memory} bytes. Give a size with its unit, such as 512m")
    return memory


def _labels(own: Mapping[str, Any], ours: Mapping[str, str]) -> dict[str, Any]:
    for key, value in own.items():
        # Podman splits a label at its first `=`, and the module compares keys in lower case.
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if str(key).lower().startswith(LABEL_PREFIX) and ours.get(key) != text:
            raise QuotaError(f"The label {key}={text} is not the task's to set: quota_admit adds the cows.* labels")
    return {**own, **ours}
