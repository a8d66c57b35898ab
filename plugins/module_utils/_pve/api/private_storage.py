# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The storage systems that can give an account a private storage with a hard cap, and how they differ."""

from __future__ import annotations

from typing import Final, NamedTuple

from ..._policy.model import CEPH, ZFS
from .client import Row


class System(NamedTuple):
    storage_type: str  # Proxmox's name for a storage on it
    noun: str  # what each account gets
    shared: bool  # one for the cluster, or else one on each node
    can_reserve: bool  # a new disk takes its whole size, unless the storage is `sparse`
    shows_cap: bool  # the size that Proxmox gives for the storage is the cap


SYSTEMS: Final = {
    ZFS: System("zfspool", "dataset", shared=False, can_reserve=True, shows_cap=True),
    CEPH: System("rbd", "Ceph pool", shared=True, can_reserve=False, shows_cap=False),
}
_BY_STORAGE_TYPE = {system.storage_type: system for system in SYSTEMS.values()}


def system_of(storage_type: str) -> System | None:
    return _BY_STORAGE_TYPE.get(storage_type)


def backing_of(storage: Row) -> str | None:
    """The dataset or Ceph pool that holds all of a storage's data, if it is on this cluster and can have a cap."""
    elsewhere = any(storage.get(option) for option in ("monhost", "namespace", "data-pool"))
    return storage.get("pool") if system_of(storage["type"]) and not elsewhere else None


def hard_cap(limit: int, headroom_percent: float) -> int:
    return round(limit * (1 + headroom_percent / 100))
