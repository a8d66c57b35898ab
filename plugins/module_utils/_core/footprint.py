# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What one guest takes, in no platform's words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class VolumeId(NamedTuple):
    storage: str
    name: str

    def __str__(self) -> str:
        return f"{self.storage}:{self.name}"


class Nic(NamedTuple):
    bridge: str | None
    rate: int  # bytes per second


@dataclass(frozen=True)
class Footprint:
    instances: int = 0
    cores: int = 0  # millicores
    memory: int = 0
    swap: int = 0
    cpu_model: str | None = None
    nics: tuple[Nic, ...] = ()
    devices: tuple[str, ...] = ()
    volumes: Mapping[VolumeId, int] = field(default_factory=dict)
    backups: int = 0
    media: int = 0  # bytes of ISO images and templates. They are an account's, and no guest has any
    snapshots: int = 0
    onboot: bool = False
