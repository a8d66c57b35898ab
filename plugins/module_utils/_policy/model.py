# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A policy once it is parsed and resolved: tiers and defaults are merged, and every value is checked."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Protocol

from .._core.errors import QuotaError
from .._core.meters import Limits

POLICY_POOL = "uq"
HOLDS_POOL = "uq/holds"
NODES_POOL = "uq/nodes"


class PolicyError(QuotaError):
    """Everything that is wrong with a policy, each problem with its place."""

    def __init__(self, problems: Collection[str]) -> None:
        self.problems = tuple(problems)
        super().__init__("The policy is not valid:\n" + "\n".join(f"- {problem}" for problem in self.problems))


class DamagedRecordError(QuotaError):
    """What the cluster stores for one user cannot be read: it is damaged, ambiguous, or from a newer format."""


@dataclass(frozen=True)
class Pins:
    """None is not pinned."""

    nodes: tuple[str, ...] | None = None
    storages: tuple[str, ...] | None = None
    bridges: tuple[str, ...] | None = None
    vmids: range | None = None


@dataclass(frozen=True)
class Record:
    account: str  # who pays; see `accounts`
    pool: str
    limits: Limits
    # The resolved record in the policy's own keys, without `pool` and `tier`: what is published, diffed and shown.
    document: Mapping[str, Any]
    storages: tuple[str, ...] = ()  # those that `disk-gib` names, the private one included
    pins: Pins = Pins()
    gated: bool = False
    expires: date | None = None  # the last day on which growth is admitted
    media_storages: tuple[str, ...] = ()
    templates: tuple[int, ...] = ()
    headroom_percent: float = 0  # how far the private storage's hard cap lies above its limit

    @property
    def private_storage(self) -> str | None:
        return self.pool if self.pool in self.storages else None


@dataclass(frozen=True)
class Group:
    name: str
    members: tuple[str, ...]
    limits: Limits
    document: Mapping[str, Any]  # its limits in the policy's own keys


@dataclass(frozen=True)
class PrivateStorage:
    parent: str
    nodes: tuple[str, ...] | None = None
    headroom_percent: float = 0
    sparse: bool = False


class Quotas(Protocol):
    """What admission and reports need, whether it comes from a file or from the cluster."""

    @property
    def users(self) -> Collection[str]: ...

    @property
    def admins(self) -> Collection[str]: ...

    @property
    def groups(self) -> Collection[Group]: ...

    def record(self, user: str) -> Record | None: ...


@dataclass(frozen=True)
class Policy:
    records: Mapping[str, Record] = field(default_factory=dict)
    admins: tuple[str, ...] = ()
    groups: tuple[Group, ...] = ()
    private_storage: PrivateStorage | None = None
    warnings: tuple[str, ...] = ()

    @property
    def users(self) -> Collection[str]:
        return self.records.keys()

    def record(self, user: str) -> Record | None:
        return self.records.get(user)
