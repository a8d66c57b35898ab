# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a storage system must offer for each account to get a space of its own with a hard quota."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from .targets import Cap


@dataclass(frozen=True)
class Space:
    """A ZFS dataset or a Ceph pool. Sizes are in bytes."""

    name: str
    quota: int | None  # None is unlimited
    used: int
    available: int
    owner: str | None = None  # from the mark that this collection leaves on what it creates
    unusable: str | None = None  # why it can be nobody's, as the rest of a sentence about it
    settings: Mapping[str, int | str] = field(default_factory=dict)  # what else is kept up to date with the quota


class Backend(ABC):
    noun: ClassVar[str]  # what it calls a space
    parallel_writes: ClassVar[int] = 1
    # How far above what is used a quota stays when it cannot drop to its target.
    least_slack: ClassVar[float] = 0
    how_to_destroy: ClassVar[str]  # the advice for a space that is kept because it holds data

    @abstractmethod
    def full_name(self, name: object) -> str:
        """Check the name that a task gives a space, and return what the storage system calls it."""

    @abstractmethod
    def read(self, names: Collection[str]) -> dict[str, Space]:
        """Those of the named spaces that exist, and any parent of theirs, in a fixed number of calls."""

    @abstractmethod
    def contents(self, spaces: Collection[Space]) -> dict[str, str]:
        """What each space holds or may hold, in words. One that is surely empty is left out."""

    @abstractmethod
    def prepare(self, new: Collection[Cap], spaces: Mapping[str, Space], *, dry_run: bool) -> dict[str, Space]:
        """Fail unless all of these can be created. Create what they need first, and return that."""

    @abstractmethod
    def room(self, spaces: Mapping[str, Space]) -> int:
        """What a space with no quota could take."""

    def settings_for(self, target: Cap) -> Mapping[str, int | str]:
        return {}

    @abstractmethod
    def create(self, target: Cap) -> None:
        """The space must never be visible under its name without its quota or its mark."""

    @abstractmethod
    def update(self, target: Cap, space: Space) -> None:
        """Set those of the quota, the owner and the settings that differ."""

    @abstractmethod
    def destroy(self, name: str, *, force: bool) -> None: ...

    @abstractmethod
    def unmark(self, name: str) -> None:
        """Take our mark off a space, and leave its quota and its data."""

    def without_mark(self, space: Space) -> Space:
        """The space as `unmark` leaves it."""
        return replace(space, owner=None)

    @abstractmethod
    def adoption_command(self, target: Cap) -> list[str]:
        """The command that marks an existing space as this account's."""


def unreadable_mark(mark: str) -> str:
    return f"has the mark {mark!r}, which this version of userquota.core cannot read"
