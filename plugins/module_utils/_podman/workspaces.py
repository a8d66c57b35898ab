# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which containers are workspaces, whose they are, and what they are charged."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from .._core.amounts import MILLI
from .._core.errors import QuotaError
from .._core.footprint import Footprint
from .client import Container, GoneError, Host, Podman, Size
from .dimensions import CPUS
from .values import MOST_BYTES, number, positive

LABEL_PREFIX = "cows."
MANAGED = "cows.managed"
OWNER = "cows.owner"
ADMITTED_CPUS = "cows.cpus"
ADMITTED_MEMORY = "cows.memory_bytes"

NO_SIZE = Size(0, 0)


@dataclass(frozen=True)
class Workspace:
    container: Container
    owner: str  # empty when the label is missing
    footprint: Footprint
    unbounded: bool = False  # running without a limit, and so charged the whole host


def labels_for(user: str, size: Size) -> dict[str, str]:
    return {
        MANAGED: "true",
        OWNER: user,
        ADMITTED_CPUS: str(CPUS.figure(size.cores)),
        ADMITTED_MEMORY: str(size.memory),
    }


def owner_of(container: Container) -> str | None:
    """The user in its labels: empty if that label is missing, and None for a container that is no workspace."""
    return container.labels.get(OWNER, "") if container.labels.get(MANAGED) == "true" else None


def footprint_of(size: Size) -> Footprint:
    return Footprint(instances=1, cores=size.cores, memory=size.memory)


def admitted_size(container: Container) -> Size:
    """The size that admission wrote in the container's labels."""
    try:
        cores = positive(container.labels.get(ADMITTED_CPUS), ADMITTED_CPUS, MILLI)
        return Size(cores, int(number(container.labels.get(ADMITTED_MEMORY), ADMITTED_MEMORY, most=MOST_BYTES)))
    except QuotaError:
        return NO_SIZE


def limits_of(podman: Podman, host: Host, container: Container) -> Size:
    """The container's CPU and memory limits. Its labels are used only for a limit that Podman cannot enforce."""
    enforced, admitted = podman.size(container), admitted_size(container)
    return Size(
        enforced.cores or (admitted.cores if "cpu" in host.unenforced else 0),
        enforced.memory or (admitted.memory if "memory" in host.unenforced else 0),
    )


def charged_size(size: Size, host: Host) -> Size:
    """Fill in a missing limit with the size of the host, all of which such a workspace could take."""
    return Size(size.cores or host.cpus * MILLI, size.memory or host.memory)


def observe(podman: Podman, host: Host, containers: Iterable[Container]) -> list[Workspace]:
    workspaces = []
    for container in containers:
        owner = owner_of(container)
        if owner is None:
            continue
        if not container.running:
            workspaces.append(Workspace(container, owner, footprint_of(NO_SIZE)))
            continue
        with suppress(GoneError):
            size = limits_of(podman, host, container)
            workspaces.append(
                Workspace(container, owner, footprint_of(charged_size(size, host)), unbounded=not all(size))
            )
    return workspaces
