# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a gated task means to do.

A module such as proxmox_kvm looks at the cluster before it picks its API call, and the controller cannot. So the
controller writes down each call that the module may make, with its condition, and `resolve` picks as the module will.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Guests:
    """Those with these VMIDs, or else the one with this name, or else those in this pool."""

    vmids: Sequence[int] = ()
    name: str | None = None
    pool: str | None = None
    node: str | None = None  # of those, only the ones here

    def __str__(self) -> str:
        which = ", ".join(map(str, self.vmids)) or self.name or f"in pool {self.pool}"
        return f"guest {which} on node {self.node}" if self.node else f"guest {which}"


@dataclass(frozen=True)
class PlannedCall:
    """An API call, made if every condition in `when` holds for the guest that it acts on."""

    operation: str
    params: Mapping[str, Any] = field(default_factory=dict)
    when: Mapping[str, Any] = field(default_factory=dict)
    # Slots whose new volume is made only if they are empty. A filled one keeps the volume of the same name.
    reuse: Sequence[str] = ()
    more_settings: bool = False  # as in a `Request`


@dataclass(frozen=True, kw_only=True)
class Intent:
    """One task's guests and possible calls. Of each list of calls, the module makes the first whose conditions hold."""

    guests: Guests
    type: str | None = None
    pool: str | None = None  # the one that the task names
    if_present: Sequence[PlannedCall] = ()
    if_absent: Sequence[PlannedCall] = ()
    node: str | None = None  # where a new guest is made
    source: Guests | None = None  # what a new guest is cloned from
    needs_slot: str | None = None  # the module fails if this one is empty
    only_frees: bool = False  # it stops or removes something, or only looks
    removes_guest: bool = False  # and so has nothing to do if there is none
    removes_snapshot: str | None = None

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Intent:
        """Read an intent from its `asdict`, which is the `task` option as the module gets it."""
        guests = {key: Guests(**document[key]) for key in ("guests", "source") if document[key]}
        calls = {key: [PlannedCall(**call) for call in document[key]] for key in ("if_present", "if_absent")}
        parts: dict[str, Any] = {**document, **guests, **calls}
        return cls(**parts)
