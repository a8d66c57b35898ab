# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The one record of a workspace host's settings."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

from .._core.capacity import HostSettings
from .._core.errors import QuotaError
from .._core.meters import Limits
from .client import Host
from .dimensions import CPUS

_SEEDS = {
    "COWS_HOST_CPU_OVERBOOKING_FACTOR": ("cpu_overbooking_factor", float),
    "COWS_HOST_MEMORY_OVERBOOKING_FACTOR": ("memory_overbooking_factor", float),
    "COWS_HOST_STORAGE_BYTES": ("storage_bytes", int),
}


@dataclass(frozen=True)
class PodmanSettings(HostSettings):
    allow_unenforced_limits: bool = False
    mount_root: str = ""  # bind mounts beneath it are measured; empty for none

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mount_root and not self.mount_root.startswith("/"):
            raise QuotaError(f"mount_root must be an absolute path, or empty for none, not {self.mount_root!r}")

    def limits(self, host: Host) -> Limits:
        """The host's capacity, with cores called CPUs as they are in a quota."""
        return self.capacity(host.name, host.cpus, host.memory, CPUS)


def seeded() -> PodmanSettings:
    """The settings of a host that has none yet."""
    settings = PodmanSettings()
    for variable, (name, kind) in _SEEDS.items():
        if text := os.environ.get(variable, "").strip():
            try:
                seed: dict[str, Any] = {name: kind(text)}
                settings = replace(settings, **seed)
            except ValueError as error:
                raise QuotaError(f"{variable} must be a {'whole ' * (kind is int)}number, not {text!r}") from error
            except QuotaError as error:
                raise QuotaError(f"{variable}: {error}") from error
    return settings
