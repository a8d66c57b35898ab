# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Parse a request for one workspace, and compute the workspace's footprint after it."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from .._core.amounts import MIB, MILLI
from .._core.errors import QuotaError
from .._core.footprint import Footprint
from .._host.commands import execute
from .._policy.places import shown
from .client import Container, Host, Podman, Size, parse_host
from .values import keyed, positive
from .workspaces import MANAGED, NO_SIZE, OWNER, admitted_size, charged_size, footprint_of, limits_of, owner_of

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


@dataclass(frozen=True)
class WorkspaceRequest:
    """The arguments of podman_container that affect usage. `resources` and `request` are translated into these."""

    name: str | None = None
    state: str = "started"  # or created, stopped, absent
    size: Size | None = None  # None: that of the existing workspace
    restart: bool = False
    executable: str | None = None  # the podman command of a gated task

    def __post_init__(self) -> None:
        # Podman takes a name such as `-l` for an option: `-l` means the latest container, whoever owns it.
        if self.name is not None and not _NAME.fullmatch(self.name):
            raise QuotaError(
                f"{shown(self.name)} is no name for a workspace: Podman takes a letter or digit, then A-Za-z0-9_.-"
            )

    @property
    def stops_or_removes(self) -> bool:
        return self.state in ("stopped", "absent")


def parse_request(options: Mapping[str, Any]) -> WorkspaceRequest:
    if task := options.get("task"):
        return WorkspaceRequest(**{**task, "size": task["size"] and Size(*task["size"])})
    if options.get("request") is None:
        return WorkspaceRequest(size=_parse_size(options["resources"], "resources"))
    request = _given(options["request"])
    operation, name = request.get("operation", "create"), request.get("name") or None
    if operation == "create":
        return WorkspaceRequest(name and str(name), size=_parse_size(request.get("params"), "request.params"))
    if operation != "start":
        raise QuotaError(f"On Podman, request.operation is create or start, not {operation}")
    if name is None or request.get("params"):
        raise QuotaError("A start takes request.name and no request.params: the workspace keeps its size")
    return WorkspaceRequest(str(name))


def _given(mapping: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key: value for key, value in (mapping or {}).items() if value is not None}


def _parse_size(value: Mapping[str, Any] | None, place: str) -> Size:
    given = keyed(_given(value), ("cpus", "memory_mib"), place)
    if len(given) < 2:
        raise QuotaError(f"{place} needs both cpus and memory_mib: a workspace without a limit could take the host")
    return Size(
        positive(given["cpus"], f"{place}.cpus", MILLI), positive(given["memory_mib"], f"{place}.memory_mib", MIB)
    )


def require_same_podman(executable: str, podman: Podman, host: Host) -> None:
    """Refuse a task that uses another Podman, such as root's: its container would never be counted."""
    done = execute([executable, "info", "--format", "json"], podman.timeout, if_late="Raise api_timeout")
    try:
        other = parse_host(json.loads(done.stdout))
    except (LookupError, TypeError, ValueError) as error:
        raise QuotaError(f"`{executable} info` failed, so the task cannot run: {done.stderr.strip():.300}") from error
    if (other.name, other.graph_root) != (host.name, host.graph_root):
        raise QuotaError(
            f"The task's {executable} keeps its containers in {other.name}:{other.graph_root}, but the Podman at "
            f"{podman.socket} counts those in {host.name}:{host.graph_root}. Run the task as the account that owns "
            f"the socket, or set CONTAINER_HOST=unix://{podman.socket} in its environment"
        )


def target_of(request: WorkspaceRequest, user: str, containers: Collection[Container]) -> Container | None:
    """The existing container that the request acts on, which must be the user's."""
    target = next((container for container in containers if request.name in (container.name, container.id)), None)
    if target:
        require_owner(target, user)
    elif request.name and request.executable and any(other.id.startswith(request.name) for other in containers):
        raise QuotaError(
            f"{user}: Podman would take the name {request.name} for the start of another container's id, "
            "and the task would replace that container. Choose another name"
        )
    return target


def require_owner(container: Container, user: str) -> None:
    owner = owner_of(container)
    if not owner:
        raise QuotaError(
            f"{user}: the container {container.name} exists but counts toward nobody's quota, as it lacks the labels "
            f"{MANAGED}=true and {OWNER}={user}. Remove it, or choose another name"
        )
    if owner != user:
        raise QuotaError(f"{user}: the workspace {container.name} belongs to {owner}. Choose another name")


def footprint_after(request: WorkspaceRequest, target: Container | None, podman: Podman, host: Host) -> Footprint:
    if request.state == "absent":
        return Footprint()
    if target is None:
        if request.size is None:
            raise QuotaError(f"There is no workspace named {request.name}. Check the name, or create it first")
        return footprint_of(request.size if request.state == "started" else NO_SIZE)
    if request.state == "stopped" or (request.state == "created" and not (request.restart or target.running)):
        return footprint_of(NO_SIZE)
    if request.size is None or (request.restart and request.state == "started"):  # a restart replaces nothing
        return footprint_of(charged_size(limits_of(podman, host, target), host))
    if request.size == admitted_size(target):  # it may be kept, with whatever `podman update` has given it since
        return footprint_of(Size(*map(max, request.size, podman.size(target))))
    return footprint_of(request.size)
