# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The storage that one user's workspaces take: writable layers, volumes and managed bind mounts, each once."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from .._core.errors import QuotaError
from .._host.commands import execute
from .client import Container, Files, GoneError, Podman


def measure(podman: Podman, containers: Iterable[Container], mount_root: str) -> dict[str, int]:
    """Bytes for each container's id. A path that several of them mount is charged to the first."""
    files: dict[str, Files] = {}
    for container in containers:
        with suppress(GoneError):
            files[container.id] = podman.files(container)

    mounts = {key: [*map(_resolved, own.volumes), *_managed(own.binds, mount_root)] for key, own in files.items()}
    volumes = {_resolved(path) for own in files.values() for path in own.volumes}
    # du counts nothing twice in one run. Volumes go first, so that each gets a line, and folders before their parts.
    paths = sorted({path for own in mounts.values() for path in own}, key=lambda path: (path not in volumes, path))
    sizes = _disk_usage(paths, podman.timeout) if paths else {}
    if unseen := sorted(volumes - sizes.keys()):
        raise QuotaError(f"the volume at {unseen[0]} is not on this host's file system")
    return {key: own.layer_bytes + sum(sizes.pop(path, 0) for path in mounts[key]) for key, own in files.items()}


def _resolved(path: str) -> str:
    if not path:
        raise QuotaError("a volume has no path on this host, as its driver has not mounted it")
    return os.path.realpath(path)


def _managed(binds: Iterable[str], mount_root: str) -> list[str]:
    if not mount_root:
        return []
    return [path for path in map(_resolved, binds) if Path(path).is_relative_to(_resolved(mount_root))]


def _disk_usage(paths: Collection[str], timeout: int) -> dict[str, int]:
    # Files of a container's other users can be read only in Podman's user namespace, which a remote client lacks.
    unshare = ["podman", "unshare"] if os.geteuid() else []
    environment = {
        name: text for name, text in os.environ.items() if name not in ("CONTAINER_HOST", "CONTAINER_CONNECTION")
    }
    command = [*unshare, "du", "-sx0B1", "--", *paths]
    done = execute(command, timeout, if_late="Raise api_timeout", environment=environment)
    # Ignore files that were deleted during the walk, and Podman's own warnings.
    complaints = [line for line in done.stderr.splitlines() if line.startswith("du: ")]
    problems = [line for line in complaints if not line.endswith("No such file or directory")]
    if done.returncode and (problems or not complaints):
        reason = problems[0] if problems else done.stderr.strip()
        raise QuotaError(f"{reason:.300}. Run this as the account that owns the containers")
    lines = (line.partition("\t") for line in done.stdout.split("\0") if line)
    return {path: int(size) for size, _tab, path in lines}
