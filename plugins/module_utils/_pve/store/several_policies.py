# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Several policies on one cluster: each has a say only over the accounts that carry its name."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from ..._policy.courses import SEPARATE
from ..._policy.model import DamagedRecordError, Group, Origin, Policy, Quotas, Record
from ..._policy.parser import with_headroom
from .published import Published


class Preview(Quotas):
    """A policy in place of what was published under its name. What belongs to other policies stays as it is."""

    def __init__(self, policy: Policy, published: Published) -> None:
        self.own = own_part(policy, published)
        self.published = published
        self.warnings = self.own.warnings

    @cached_property
    def owners(self) -> Mapping[str, str]:
        listed = self.published.owners.items()
        others = {pool: account for pool, account in listed if self.published.labels(account).policy != self.own.name}
        return {**others, **self.own.owners}

    @property
    def admins(self) -> Collection[str]:
        return self.own.admins if sets_admins(self.own) else self.published.admins

    @cached_property
    def groups(self) -> Collection[Group]:
        return ({group.name: group for group in self.own.groups} | _foreign_groups(self.own, self.published)).values()

    def record(self, account: str) -> Record | None:
        return self.own.record(account) or (self.published.record(account) if account in self.accounts else None)

    def origin(self, account: str) -> Origin:
        return (self.own if account in self.own.records else self.published).origin(account)


def own_part(policy: Policy, published: Published, *, take_over: bool = False) -> Policy:
    """Take other policies' accounts out of a policy, and out of its budgets, which would otherwise bind them."""
    records, foreign = {}, defaultdict(list)
    for account, record in policy.records.items():
        if reason := None if take_over else _why_foreign(record, policy, published):
            foreign[reason, _way_out(record)].append(account)
        else:
            records[account] = _carry_over(record, policy, published)
    warnings = [
        f"{', '.join(accounts)}: left alone, as {reason}. Set take_over to apply this policy all the same{other_way}"
        for (reason, other_way), accounts in foreign.items()
    ]
    groups, left_alone = [], policy.records.keys() - records.keys()
    for group in policy.groups:
        groups.append(replace(group, members=tuple(member for member in group.members if member not in left_alone)))
        unbound = ", ".join(sorted(left_alone.intersection(group.members)))
        if unbound and group.name not in _foreign_groups(policy, published):
            warnings.append(f"group {group.name}: does not count or bind {unbound}, whom this policy leaves alone")
    return replace(policy, records=records, groups=tuple(groups), warnings=(*policy.warnings, *warnings))


def sets_admins(policy: Policy) -> bool:
    """Whether provisioning this policy replaces the published admins."""
    return policy.name is None or policy.names_admins


def policy_label(name: str | None) -> str:
    return f"the policy {name}" if name else "a policy without a name"


def _way_out(record: Record) -> str:
    return "" if record.project else f", or `{SEPARATE}: true` to give each user an account for this policy alone"


def _foreign_groups(policy: Policy, published: Published) -> dict[str, Group]:
    with contextlib.suppress(DamagedRecordError):  # provisioning replaces such a line
        return {group.name: group for group in published.groups if group.policy != policy.name}
    return {}


def _why_foreign(record: Record, policy: Policy, published: Published) -> str | None:
    for account, whose in ((record.account, "the record"), (record.formerly, f"the record of {record.formerly}")):
        if account and account in published.accounts:
            labels = published.labels(account)
            if labels.policy != policy.name and not labels.policy_lost:
                return f"{whose} belongs to {policy_label(labels.policy)}"
    is_new = record.account not in published.accounts
    if is_new and not sets_admins(policy) and record.account in published.readable_admins:
        return "a record would limit one of the published `admins`"
    return None


def _carry_over(record: Record, policy: Policy, published: Published) -> Record:
    """Keep what only the cluster knows: the mark of expiry, and the headroom if the policy has no `private-storage`."""
    account = record.formerly if record.formerly and record.formerly in published.accounts else record.account
    if record.expires and not record.expired_after:
        labels = published.labels(account)
        record = replace(record, expired_after=labels.expired_after, locked_on=labels.locked_on)
    with contextlib.suppress(DamagedRecordError):
        if record.private_storage and not policy.private_storage:
            old = published.record(account)
            return with_headroom(record, old.headroom_percent) if old and old.pool == record.pool else record
    return record
