# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A guest together with its volumes, and the amounts that it is charged."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._core.amounts import MILLI, largest
from ..._core.dimensions import CORES, DISK, NET_RATE
from ..._core.footprint import Footprint, VolumeId
from ..._core.meters import Meter
from ..api.cluster import Cluster
from ..api.guests import QEMU, Config, Drive, Guest, cores, is_pending, nics

NEW = "<new>"  # begins the name of a volume that a request would make; no real name has these characters


def is_new(volume: VolumeId) -> bool:
    return volume.name.startswith(NEW)


class Unbounded(NamedTuple):
    meter: Meter
    what: str
    fix: str


@dataclass(frozen=True)
class Allocation:
    vmid: int | None
    node: str
    guest: Guest | None = None  # None: volumes or backups that are named for a guest which is not in the pool
    volumes: Mapping[VolumeId, int] = field(default_factory=dict)  # 0 is no bound
    running: bool = False
    backups: int = 0
    media: int = 0  # bytes of ISO images and templates, which belong to no guest
    published: bool = False  # not read live: its node is offline for planned maintenance
    snapshots: int = 0
    snapshot_volumes: Mapping[VolumeId, int] = field(default_factory=dict)  # of volume chains; no slot has these

    @property
    def kind(self) -> str:
        return self.guest.type if self.guest else QEMU

    @property
    def current(self) -> Config:
        """Its config without pending changes."""
        return self.guest.current if self.guest else {}

    @property
    def drives(self) -> list[Drive]:
        return self.guest.drives if self.guest else []

    def unbounded(self) -> Iterator[Unbounded]:
        for volume, size in self.volumes.items():
            if size == 0:
                unmade = is_new(volume) or is_pending(volume)
                what = f"a new volume on {volume.storage}" if unmade else f"volume {volume}"
                yield Unbounded(Meter(DISK, volume.storage), f"{what} has size 0", "give it a size")
        if self.guest is None:
            return
        if any(cores(self.guest.type, config) is None for config in self.guest.configs):
            yield Unbounded(Meter(CORES), "the container has neither cores nor cpulimit", "set cores")
        for slot in sorted({slot for c in self.guest.configs for slot, nic in nics(c).items() if not nic.rate}):
            yield Unbounded(Meter(NET_RATE), f"{slot} has no rate", f"add rate= to {slot}")

    def footprints(self, cluster: Cluster, unrated: int) -> list[Footprint]:
        """The current footprint and, if it differs, the pending one.

        What has no bound is charged the most it could take. For a NIC, `unrated` says how much that is.
        """
        volumes = {name: size or cluster.space(name.storage, self.node).total for name, size in self.volumes.items()}
        if self.guest is None:
            return [Footprint(volumes=volumes, backups=self.backups, media=self.media)]
        return [
            replace(
                bare,
                cores=bare.cores or cluster.size_of(self.node)[0] * MILLI,
                nics=tuple(nic._replace(rate=nic.rate or unrated) for nic in bare.nics),
                volumes={**self.snapshot_volumes, **volumes},
                backups=self.backups,
                snapshots=self.snapshots,
            )
            for bare in self.guest.shapes
        ]


def each_volume_once(allocations: Iterable[Allocation]) -> list[Allocation]:
    """Count a volume that several guests use, or that is replicated, for the first guest only."""
    allocations = list(allocations)
    unclaimed = largest(allocation.volumes for allocation in allocations)
    return [
        replace(allocation, volumes={name: unclaimed.pop(name) for name in allocation.volumes if name in unclaimed})
        for allocation in allocations
    ]
