# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The usage of each account and each group, beside its limits. Admission, reports and provisioning all read it here."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from ..._core.amounts import add, largest
from ..._core.dimensions import BACKUPS, DIMENSIONS, MEDIA
from ..._core.errors import QuotaError
from ..._core.grouping import grouped
from ..._core.meters import Amounts, Dimension, Limits, Meter
from ..._core.rule import overruns
from ..._core.scopes import RUNNING
from ..._core.verdict import Violation
from ..._policy.model import DamagedRecordError, Group, Quotas, Record
from ..access.directory import may_hide_guests
from ..api.cluster import Cluster
from .allocation import Allocation, each_volume_once
from .backups import BackupsUnknownError
from .sizes import media_size
from .usage import Accountant, Depth, prefetch

_Figure = TypeVar("_Figure")


@dataclass(frozen=True)
class QuotaStatus:
    """What one account, or the members of one group together, use. With a `failure`, that is not known."""

    name: str
    quota: Record | Group | None  # None: the record is damaged
    failure: QuotaError | None = None
    summed: Amounts = field(default_factory=dict)
    guests: Mapping[int, Amounts] = field(default_factory=dict)  # each guest on the per-guest meters
    parts: Mapping[str, Amounts] = field(
        default_factory=dict
    )  # by VMID, but for private media; they add up to `summed`
    allocations: Mapping[int, Allocation] = field(default_factory=dict)
    unread: Mapping[Dimension, QuotaError] = field(default_factory=dict)  # all is known but these

    @property
    def error(self) -> str | None:
        return str(self.failure) if self.failure else None

    @property
    def record(self) -> Record | None:
        return self.quota if isinstance(self.quota, Record) else None

    @property
    def group(self) -> str | None:
        return self.name if isinstance(self.quota, Group) else None

    @property
    def document(self) -> Mapping[str, Any]:
        return self.quota.document if self.quota else {}

    @cached_property
    def uncounted(self) -> Collection[Dimension]:
        """The dimensions that are not judged: without a `backups` limit, an administrator's backups are fine."""
        return [dimension for dimension in DIMENSIONS if dimension.on_demand and dimension.key not in self.document]

    @property
    def unknown(self) -> Collection[Dimension]:
        """The dimensions that it limits and whose usage could not be read, while that of the others could."""
        return [dimension for dimension in self.unread if dimension not in self.uncounted]

    @cached_property
    def limits(self) -> Limits:
        return Limits(self._counted(self.quota.limits.listed if self.quota else {}))

    @cached_property
    def used(self) -> Amounts:
        """The usage. The per-guest meters show the largest guest."""
        return self._counted({**self.summed, **largest(self.guests.values())})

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

    def _counted(self, figures: Mapping[Meter, _Figure]) -> dict[Meter, _Figure]:
        return {meter: figure for meter, figure in figures.items() if meter.dimension not in self.uncounted}


def read_statuses(
    cluster: Cluster, records: Sequence[tuple[Record, Depth]], groups: Iterable[Group] = (), *, confirm: bool
) -> list[QuotaStatus]:
    """Read these accounts' usage. With `confirm`, ask each pool for its members, in case an ACL hides one."""
    if confirm:
        cluster.prefetch([partial(cluster.confirm_members, record.pool) for record, _depth in records])
    groups_of = groups_by_member(groups)
    accountants = [
        (record, Accountant(cluster, record, depth, [group.limits for group in groups_of.get(record.account, ())]))
        for record, depth in records
    ]
    prefetch(cluster, [accountant for _record, accountant in accountants])
    return [_status(record, accountant, confirm) for record, accountant in accountants]


def _status(record: Record, accountant: Accountant, confirm: bool) -> QuotaStatus:
    try:
        if confirm:
            accountant.cluster.confirm_members(record.pool)
        allocations = accountant.allocations()
        parts = _by_vmid((str(each.vmid), accountant.summed(each)) for each in each_volume_once(allocations))
        members = {each.guest.vmid: each for each in allocations if each.guest}
        guests = {vmid: accountant.per_guest(allocation) for vmid, allocation in members.items()}
    except BackupsUnknownError as error:
        rest = _status(record, replace(accountant, depth=replace(accountant.depth, backups=False)), confirm)
        return replace(rest, unread={**rest.unread, BACKUPS: error})
    except QuotaError as error:
        return QuotaStatus(record.account, record, error)
    unread = {}
    if accountant.depth.media and record.private_media:
        try:
            parts[MEDIA.name] = {Meter(MEDIA): media_size(accountant.cluster, record.private_media)}
        except QuotaError as error:
            unread[MEDIA] = error
    return QuotaStatus(record.account, record, None, add(parts.values()), guests, parts, members, unread)


def _by_vmid(parts: Iterable[tuple[str, Amounts]]) -> dict[str, Amounts]:
    """Add up the parts that belong to the same VMID."""
    return {vmid: add(amounts) for vmid, amounts in grouped(parts).items()}


def combined(group: Group, members: Collection[QuotaStatus]) -> QuotaStatus:
    """A group's status, from those of members whose usage is known."""
    parts = _by_vmid(part for member in members for part in member.parts.items())
    guests = {vmid: amounts for member in members for vmid, amounts in member.guests.items()}
    summed = add(member.summed for member in members)
    unread = {dimension: error for member in reversed([*members]) for dimension, error in member.unread.items()}
    return QuotaStatus(group.name, group, None, summed, guests, parts, unread=unread)


def account_statuses(
    cluster: Cluster, quotas: Quotas, accounts: Iterable[str], groups: Collection[Group], *, every_guest: bool = False
) -> dict[str, QuotaStatus]:
    """The status of each account that has a record, with all that its own limits and those of `groups` cover."""
    groups_of = groups_by_member(groups)
    damaged, records = [], []
    for account in accounts:
        try:
            if record := quotas.record(account):
                depth = depth_for([record, *groups_of.get(account, ())])
                records.append((record, replace(depth, every_guest=every_guest)))
        except DamagedRecordError as error:
            damaged.append(QuotaStatus(account, None, error))
    statuses = [*damaged, *read_statuses(cluster, records, groups, confirm=may_hide_guests(cluster))]
    return {status.name: status for status in sorted(statuses, key=lambda status: status.name)}


def group_status(group: Group, statuses: Mapping[str, QuotaStatus], recorded: Collection[str]) -> QuotaStatus:
    """A group's status. `recorded` are the accounts that have a record. A member who has none uses nothing."""
    members = [statuses[user] for user in group.members if user in statuses]
    if unread := [user for user in group.members if user not in statuses and user in recorded]:
        cause = f"Its member {unread[0]} is not among `users`, and so was not read"
    elif unknown := [member for member in members if member.failure]:
        cause = f"The usage of its member {unknown[0].name} is unknown: {unknown[0].failure}"
    else:
        return combined(group, members)
    return QuotaStatus(group.name, group, QuotaError(cause))


def groups_by_member(groups: Iterable[Group]) -> dict[str, list[Group]]:
    return grouped((member, group) for group in groups for member in group.members)


def depth_for(quotas: Collection[Record | Group]) -> Depth:
    """How much to read for a full report on these limits."""
    keys = {key for quota in quotas for key in quota.document}
    return Depth(
        every_storage=True,
        backups=BACKUPS.key in keys,
        media=MEDIA.key in keys,
        live_status=RUNNING.kind in keys,
    )
