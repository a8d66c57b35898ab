# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Each user's and each group's usage beside their limits. Whose usage cannot be read is unknown, and stops nobody."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from ..._core.amounts import add, largest
from ..._core.dimensions import BACKUPS
from ..._core.errors import QuotaError
from ..._core.meters import Amounts, Limits, Meter
from ..._core.rule import overruns
from ..._core.scopes import RUNNING
from ..._core.verdict import Violation
from ..._policy.model import DamagedRecordError, Group, Quotas, Record
from ..accounting.allocation import Allocation
from ..accounting.usage import Accountant, Depth, prefetch
from ..api.cluster import Cluster
from .directory import hidden_paths

_Figure = TypeVar("_Figure")


@dataclass(frozen=True)
class Account:
    """What one user, or the members of one group together, take. With an `error`, that is not known."""

    name: str
    holder: Record | Group | None  # None: the record is damaged
    error: str | None = None
    summed: Amounts = field(default_factory=dict)
    guests: Mapping[int, Amounts] = field(default_factory=dict)  # each guest on the per-guest meters
    allocations: Mapping[int, Allocation] = field(default_factory=dict)

    @property
    def record(self) -> Record | None:
        return self.holder if isinstance(self.holder, Record) else None

    @property
    def group(self) -> str | None:
        return self.name if isinstance(self.holder, Group) else None

    @property
    def document(self) -> Mapping[str, Any]:
        return self.holder.document if self.holder else {}

    @cached_property
    def limits_backups(self) -> bool:
        return BACKUPS.key in self.document

    @cached_property
    def limits(self) -> Limits:
        return Limits(self._shown(self.holder.limits.listed if self.holder else {}))

    @cached_property
    def used(self) -> Amounts:
        """The per-guest meters show the largest guest."""
        return self._shown({**self.summed, **largest(self.guests.values())})

    @cached_property
    def over_quota(self) -> bool:
        return any(overruns(self.name, self.limits, self.used))

    def violations(self) -> Iterator[Violation]:
        if not self.over_quota:
            return
        who, limits = f"group {self.name}" if self.group else self.name, self.limits
        yield from overruns(who, limits, self.summed)
        for vmid, amounts in self.guests.items():
            for violation in overruns(who, limits, amounts):
                yield replace(violation, message=f"{violation.message} (guest {vmid})")

    def _shown(self, figures: Mapping[Meter, _Figure]) -> dict[Meter, _Figure]:
        """A record without `backups` denies a request for one, but those that an administrator's job made are fine."""
        return {m: figure for m, figure in figures.items() if m.dimension is not BACKUPS or self.limits_backups}


def user_accounts(
    cluster: Cluster, quotas: Quotas, users: Iterable[str], groups_of: Mapping[str, list[Group]]
) -> list[Account]:
    """A user who has no record gets no account."""
    damaged, accountants = [], {}
    for user in users:
        try:
            if record := quotas.record(user):
                accountants[user] = Accountant(cluster, record, depth_for([record, *groups_of.get(user, ())]))
        except DamagedRecordError as error:
            damaged.append(Account(user, None, str(error)))
    prefetch(cluster, accountants.values())
    confirm = _may_hide_guests(cluster)
    accounts = [*damaged, *(account_of(user, accountant, confirm) for user, accountant in accountants.items())]
    return sorted(accounts, key=lambda account: account.name)


def account_of(user: str, accountant: Accountant, confirm: bool = False) -> Account:
    try:
        if confirm and accountant.record:
            accountant.cluster.confirm_members(accountant.record.pool)
        usage = accountant.usage()
        allocations = {each.guest.vmid: each for each in usage.allocations if each.guest}
        guests = {vmid: accountant.per_guest(allocation) for vmid, allocation in allocations.items()}
    except QuotaError as error:
        return Account(user, accountant.record, str(error))
    return Account(user, accountant.record, None, usage.used, guests, allocations)


def group_account(group: Group, accounts: Mapping[str, Account], recorded: Collection[str]) -> Account:
    members = [accounts[user] for user in group.members if user in accounts]
    if unread := [user for user in group.members if user not in accounts and user in recorded]:
        return Account(group.name, group, f"Its member {unread[0]} is not among `users`, and so was not read")
    if unknown := [member for member in members if member.error]:
        return Account(group.name, group, f"The usage of its member {unknown[0].name} is unknown: {unknown[0].error}")
    guests = {vmid: amounts for member in members for vmid, amounts in member.guests.items()}
    return Account(group.name, group, None, add(member.summed for member in members), guests)


def _may_hide_guests(cluster: Cluster) -> bool:
    """Asking each pool for its members costs a request, which the ACLs can show to be needless."""
    try:
        return bool(hidden_paths(cluster))
    except QuotaError:
        return True


def depth_for(holders: Collection[Record | Group]) -> Depth:
    return Depth(
        every_storage=True,
        backups=any(BACKUPS.key in holder.document for holder in holders),
        live_status=any(RUNNING.kind in holder.document for holder in holders),
    )
