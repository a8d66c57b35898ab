# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A policy once it is parsed and resolved: tiers and defaults are merged, and every value is checked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from .._core.dimensions import MEDIA
from .._core.errors import QuotaError
from .._core.meters import Amounts, Limits, Meter
from . import accounts

POLICY_POOL = "uq"
HOLDS_POOL = "uq/holds"
NODES_POOL = "uq/nodes"
ZFS = "zfs"
CEPH = "ceph"

GroupMembers: TypeAlias = Callable[[str], Sequence[str] | None]  # None for a Proxmox group that does not exist


def media_storage_of(pool: str) -> str:
    return f"{pool}-media"


def pool_of_media(storage: str) -> str | None:
    return storage.removesuffix("-media") if storage.endswith("-media") else None


class PolicyError(QuotaError):
    """Everything that is wrong with a policy, each problem with its place."""

    def __init__(self, problems: Collection[str]) -> None:
        self.problems = tuple(problems)
        super().__init__("The policy is not valid:\n" + "\n".join(f"- {problem}" for problem in self.problems))


class DamagedRecordError(QuotaError):
    """What the cluster stores for one account cannot be read: it is damaged, ambiguous, or from a newer format."""


@dataclass(frozen=True)
class Pins:
    """The only nodes, storages, bridges and VMIDs that an account may use. None allows any."""

    nodes: tuple[str, ...] | None = None
    storages: tuple[str, ...] | None = None
    bridges: tuple[str, ...] | None = None
    vmids: range | None = None


@dataclass(frozen=True)
class Boost:
    """What is added to an account's totals from `first` through `last` (UTC)."""

    first: date
    last: date
    amounts: Amounts
    reason: str = ""


@dataclass(frozen=True)
class ManagerBoosts:
    """The most that all of its managers' boosts may add to an account at once, and how long each may last."""

    amounts: Amounts = field(default_factory=dict)  # a meter that is absent cannot be boosted
    days: int = 14


@dataclass(frozen=True)
class Record:
    account: str  # who pays; see `accounts`
    pool: str
    limits: Limits  # without boosts, until `boosts.on_day` has added them
    # The resolved record in the policy's own keys, without `pool`, `tier` and `formerly`: what is published and shown.
    document: Mapping[str, Any]
    storages: tuple[str, ...] = ()  # those that `disk-gib` or a boost names, the private one included
    pins: Pins = Pins()
    gated: bool = False
    expires: date | None = None  # the last day on which growth is admitted
    templates: tuple[int, ...] = ()
    headroom_percent: float = 0  # how far the private storage's hard cap lies above its limit
    members: tuple[str, ...] = ()  # of a project
    member_groups: tuple[str, ...] = ()  # Proxmox groups whose members are members too
    boosts: tuple[Boost, ...] = ()
    managers: tuple[str, ...] = ()
    manager_groups: tuple[str, ...] = ()  # Proxmox groups whose members are managers too
    manager_boosts: ManagerBoosts = ManagerBoosts()
    grace_days: int = 0
    expired_after: date | None = None  # the mark that the playbook `expire` publishes: the `last_day` that it acted on
    locked_on: date | None = None  # the day on which it did
    # Where the record came from. Two records that allow the same are equal whatever these say.
    tier: str | None = field(default=None, compare=False)
    policy: str | None = field(default=None, compare=False)  # the name of its policy
    formerly: str | None = field(default=None, compare=False)  # the account's earlier name; never published

    @property
    def private_storage(self) -> str | None:
        return self.pool if self.pool in self.storages else None

    @property
    def private_media(self) -> str | None:
        """Its own storage for ISO images and templates."""
        boosted = any(Meter(MEDIA) in boost.amounts for boost in self.boosts)
        return media_storage_of(self.pool) if self.document.get(MEDIA.key) or boosted else None

    @property
    def project(self) -> str | None:
        return accounts.project_of(self.account)

    @property
    def users(self) -> tuple[str, ...]:
        """Those who get its grants by name: the user, or a project's `members`."""
        return self.members if self.project else (self.account,)

    def includes(self, user: str, group_members: GroupMembers) -> bool:
        """Whether the account is this user's, or a project of theirs. Groups are asked for only if need be."""
        return _is_among(user, self.users, self.member_groups, group_members)

    def lasts_through(self, day: date) -> bool:
        """Whether it has a last day, and this day is not past that."""
        return self.last_day is not None and day <= self.last_day

    def people(self, group_members: GroupMembers) -> set[str]:
        """List the account's user, or a project's members with those of its groups."""
        return {*self.users, *(user for group in self.member_groups for user in group_members(group) or ())}

    def is_managed_by(self, user: str, group_members: GroupMembers) -> bool:
        """Whether the user is one of the account's managers. They may be a member as well."""
        return _is_among(user, self.managers, self.manager_groups, group_members)

    @property
    def last_day(self) -> date | None:
        """`expires` plus the days of grace."""
        if self.expires is None:
            return None
        return date.fromordinal(min(self.expires.toordinal() + self.grace_days, date.max.toordinal()))

    @property
    def locked(self) -> bool:
        """Whether its people may only look: the playbook `expire` has acted, and the date has not been put off."""
        return bool(self.expired_after and self.last_day and self.last_day <= self.expired_after)


def _is_among(user: str, users: Collection[str], groups: Iterable[str], group_members: GroupMembers) -> bool:
    return user in users or any(user in (group_members(group) or ()) for group in groups)


@dataclass(frozen=True)
class Group:
    name: str
    members: tuple[str, ...]  # with those of its `member-groups` written out
    limits: Limits
    document: Mapping[str, Any]  # its limits in the policy's own keys
    policy: str | None = None  # once published, the name of its policy


@dataclass(frozen=True)
class PrivateStorage:
    parent: str  # empty for Ceph
    nodes: tuple[str, ...] | None = None
    headroom_percent: float = 0
    sparse: bool = False
    type: str = ZFS


@dataclass(frozen=True)
class PrivateMedia:
    path: str  # the folder that holds one for each account
    shared: bool = False
    nodes: tuple[str, ...] | None = None
    mountpoint: str | None = None


class Origin(NamedTuple):
    """Where an account's limits come from: the names of its policy and its tier."""

    policy: str | None = None
    tier: str | None = None


class Quotas(ABC):
    """What admission and reports need, whether it comes from a file or from the cluster."""

    warnings: tuple[str, ...] = ()

    @property
    @abstractmethod
    def owners(self) -> Mapping[str, str]:
        """Pool -> the account that pays for its guests."""

    @property
    @abstractmethod
    def admins(self) -> Collection[str]: ...

    @property
    @abstractmethod
    def groups(self) -> Collection[Group]: ...

    @abstractmethod
    def record(self, account: str) -> Record | None: ...

    @abstractmethod
    def origin(self, account: str) -> Origin:
        """The origin of one of `accounts`. It can be told even when the record is damaged."""

    def record_of_pool(self, pool: str | None) -> Record | None:
        """Return the record of the account that pays for this pool, if there is one."""
        return self.record(self.owners[pool]) if pool and pool in self.owners else None

    def readable(self, wanted: Iterable[str]) -> list[Record]:
        """The records of these accounts, without those that are missing or damaged."""
        records = []
        for account in wanted:
            with suppress(DamagedRecordError):
                if account in self.accounts and (record := self.record(account)):
                    records.append(record)
        return records

    @property
    def readable_admins(self) -> Collection[str]:
        """The admins, or none if their list is damaged. Whoever needs that list reports its damage."""
        with suppress(DamagedRecordError):
            return self.admins
        return ()

    @cached_property
    def accounts(self) -> Collection[str]:
        return dict.fromkeys(self.owners.values()).keys()

    @cached_property
    def users(self) -> Collection[str]:
        return dict.fromkeys(account for account in self.accounts if not accounts.project_of(account)).keys()

    @cached_property
    def projects(self) -> Collection[str]:
        """The projects, named as accounts: `project vision-lab`."""
        return dict.fromkeys(account for account in self.accounts if accounts.project_of(account)).keys()


@dataclass(frozen=True)
class Policy(Quotas):
    records: Mapping[str, Record] = field(default_factory=dict)  # by account
    admins: tuple[str, ...] = ()
    groups: tuple[Group, ...] = ()
    private_storage: PrivateStorage | None = None
    private_media: PrivateMedia | None = None
    warnings: tuple[str, ...] = ()
    name: str | None = None
    names_admins: bool = field(default=False, compare=False)  # it has the key `admins`, if only as `[]`
    emails: Mapping[str, str] = field(default_factory=dict, compare=False)  # by user, from rosters; never published

    @cached_property
    def owners(self) -> Mapping[str, str]:
        return {record.pool: account for account, record in self.records.items()}

    def record(self, account: str) -> Record | None:
        return self.records.get(account)

    def origin(self, account: str) -> Origin:
        return Origin(self.records[account].policy, self.records[account].tier)
