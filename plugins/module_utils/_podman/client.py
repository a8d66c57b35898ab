# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads from Podman's service API on its Unix socket."""

from __future__ import annotations

import json
import os
import socket
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import Any, NamedTuple, TypeVar

from .._core.amounts import MILLI
from .._core.errors import QuotaError

DEFAULT_CPU_PERIOD = 100_000
# A listing can fail while a container is being made or removed.
BACKOFF_SECONDS = (0.1, 0.5)
# Every other status, `paused` and `stopping` among them, keeps its CPU and memory.
_AT_REST = ("configured", "created", "initialized", "exited", "stopped", "removing")

_Parsed = TypeVar("_Parsed")


class GoneError(QuotaError):
    """Podman does not have what was asked for, such as a container that was removed after it was listed."""


class Size(NamedTuple):
    """CPU and memory limits. 0 is none."""

    cores: int  # millicores
    memory: int


@dataclass(frozen=True)
class Host:
    name: str
    cpus: int
    memory: int
    controllers: frozenset[str]
    graph_root: str  # where its containers are kept, which tells one Podman from another

    @property
    def unenforced(self) -> list[str]:
        """The limits that Podman would drop without a word."""
        return [controller for controller in ("cpu", "memory") if controller not in self.controllers]


@dataclass(frozen=True)
class Container:
    id: str
    name: str
    status: str
    labels: Mapping[str, str]

    @property
    def running(self) -> bool:
        return self.status not in _AT_REST


@dataclass(frozen=True)
class Files:
    layer_bytes: int
    volumes: tuple[str, ...]  # paths on the host
    binds: tuple[str, ...]


class Podman:
    def __init__(self, options: Mapping[str, Any]) -> None:
        runtime = os.environ.get("XDG_RUNTIME_DIR") or (f"/run/user/{os.geteuid()}" if os.geteuid() else "/run")
        self.socket: str = (options["podman_socket"] or f"{runtime}/podman/podman.sock").removeprefix("unix://")
        self.timeout: int = options["api_timeout"]
        if self.timeout <= 0:
            raise QuotaError(f"api_timeout must be at least 1 second, not {self.timeout}")

    def host(self) -> Host:
        host = self._read("/info", parse_host)
        if host.cpus <= 0 or host.memory <= 0:
            raise QuotaError(
                f"The host's capacity is unknown: Podman at {self.socket} reports {host.cpus} CPUs and "
                f"{host.memory} bytes of memory. See what `podman info` says"
            )
        return host

    def containers(self) -> list[Container]:
        # Not filtered by Podman: to it an empty label value matches every owner, and a name matches substrings.
        return self._read("/containers/json?all=true", _parse_containers)

    def size(self, container: Container) -> Size:
        return self._read(f"/containers/{container.id}/json", _parse_size)

    def files(self, container: Container) -> Files:
        files = self._read(f"/containers/{container.id}/json?size=true", _parse_files)
        if files.layer_bytes < 0:  # Podman only logs the cause, and answers all the same
            raise QuotaError(f"Podman could not measure the writable layer of {container.name}. See its service's log")
        return files

    def _read(self, path: str, parse: Callable[[Any], _Parsed]) -> _Parsed:
        status, body = self._get(path)
        for pause in BACKOFF_SECONDS:
            if status == HTTPStatus.INTERNAL_SERVER_ERROR:
                time.sleep(pause)
                status, body = self._get(path)
        if status != HTTPStatus.OK:
            failure = GoneError if status == HTTPStatus.NOT_FOUND else QuotaError
            reason = body.decode(errors="replace").strip()
            raise failure(f"Podman at {self.socket} answered GET {path} with {status}: {reason:.300}")
        try:
            return parse(json.loads(body))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise QuotaError(
                f"The reply from {self.socket} to GET {path} does not have the shape that Podman gives it ({error!r})"
            ) from error

    def _get(self, path: str) -> tuple[int, bytes]:
        connection = HTTPConnection("podman")
        try:
            with socket.socket(socket.AF_UNIX) as connection.sock:
                connection.sock.settimeout(self.timeout)
                connection.sock.connect(self.socket)
                connection.request("GET", f"/v4.0.0/libpod{path}")
                with connection.getresponse() as reply:
                    return reply.status, reply.read()
        except TimeoutError as error:
            raise QuotaError(
                f"Podman at {self.socket} timed out: no reply to GET {path} in {self.timeout} s. "
                "Restart its service, or raise api_timeout"
            ) from error
        except (OSError, HTTPException) as error:
            raise QuotaError(
                f"Cannot reach Podman at {self.socket}: {error}. Start it with `systemctl --user enable --now "
                "podman.socket`, or name its socket in podman_socket or COWS_PODMAN_SOCKET"
            ) from error


def parse_host(info: Any) -> Host:
    host = info["host"]
    return Host(
        name=host["hostname"],
        cpus=int(host.get("cpus") or 0),
        memory=int(host.get("memTotal") or 0),
        controllers=frozenset(host.get("cgroupControllers") or ()),
        graph_root=info["store"]["graphRoot"],
    )


def _parse_containers(rows: Any) -> list[Container]:
    if not isinstance(rows, list):
        raise TypeError("not a list")
    return [Container(row["Id"], row["Names"][0], row["State"], dict(row["Labels"] or {})) for row in rows]


def _parse_size(inspected: Any) -> Size:
    limits = inspected["HostConfig"]
    # `--cpu-quota` leaves NanoCpus at 0. A negative quota or memory is no limit.
    share, whole = limits["NanoCpus"], 10**9
    if not share:
        share, whole = max(limits["CpuQuota"], 0), limits["CpuPeriod"] or DEFAULT_CPU_PERIOD
    return Size(-(-share * MILLI // whole), max(limits["Memory"], 0))


def _parse_files(inspected: Any) -> Files:
    def sources(kind: str) -> tuple[str, ...]:
        return tuple(mount["Source"] for mount in inspected["Mounts"] if mount["Type"] == kind)

    return Files(int(inspected["SizeRw"]), sources("volume"), sources("bind"))
