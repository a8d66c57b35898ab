# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which accounts a run may change: a policy changes only the records that carry its name."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from ..._core.errors import QuotaError
from ..._policy.model import DamagedRecordError, Policy, Record
from ..._policy.parser import with_headroom
from ..._policy.published import Published
from .desired import DesiredState

_MOST_NAMED = 5


def narrow(desired: DesiredState, published: Published, warnings: list[str]) -> DesiredState:
    """Drop other policies' accounts from the desired state, and work out who leaves and who is renamed."""
    policy = desired.policy
    own = policy.records if desired.take_over else _own_records(policy, published, warnings)
    if desired.present:
        holders = set(published.holders.values())
        renamed = {record.formerly: account for account, record in own.items() if record.formerly in holders}
        records = {account: _carry_over(record, policy, published) for account, record in own.items()}
        listed = {*policy.accounts, *(record.formerly for record in policy.records.values())}
        unlisted = (account for account in published.accounts if desired.exclusive and account not in listed)
        leaving = frozenset(account for account in unlisted if published.notes(account).policy == policy.name)
    else:
        warnings += desired.selection.warnings(published)
        renamed, records, leaving = {}, {}, desired.selection.accounts(published).union(own)
    _limit_removals(leaving.intersection(published.accounts), desired.max_removals)
    return replace(desired, policy=replace(policy, records=records), leaving=leaving, renamed=renamed)


def sets_admins(policy: Policy) -> bool:
    return policy.name is None or policy.names_admins


def policy_label(name: str | None) -> str:
    return f"the policy {name}" if name else "a policy without a name"


def first_few(names: Collection[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(sorted(names)[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _own_records(policy: Policy, published: Published, warnings: list[str]) -> dict[str, Record]:
    own, foreign = {}, defaultdict(list)
    for account, record in policy.records.items():
        if reason := _why_foreign(record, policy, published):
            foreign[reason].append(account)
        else:
            own[account] = record
    warnings.extend(
        f"{', '.join(accounts)}: left alone, as {reason}. Set take_over to apply this policy all the same"
        for reason, accounts in foreign.items()
    )
    return own


def _why_foreign(record: Record, policy: Policy, published: Published) -> str | None:
    for account, whose in ((record.account, "the record"), (record.formerly, f"the record of {record.formerly}")):
        if account and account in published.accounts and (owner := published.notes(account).policy) != policy.name:
            return f"{whose} belongs to {policy_label(owner)}"
    if record.account not in published.accounts and not sets_admins(policy):
        with contextlib.suppress(DamagedRecordError):
            if record.account in published.admins:
                return "a record would limit one of the published `admins`"
    return None


def _carry_over(record: Record, policy: Policy, published: Published) -> Record:
    """Keep what only the cluster knows: the mark of expiry, and the headroom if the policy has no `private-storage`."""
    account = record.formerly if record.formerly and record.formerly in published.accounts else record.account
    if record.expires and not record.expired_after:
        record = replace(record, expired_after=published.notes(account).expired_after)
    with contextlib.suppress(DamagedRecordError):
        if record.private_storage and not policy.private_storage:
            old = published.record(account)
            return with_headroom(record, old.headroom_percent) if old and old.pool == record.pool else record
    return record


def _limit_removals(leaving: Collection[str], most: int | None) -> None:
    if most is not None and len(leaving) > most:
        raise QuotaError(
            f"This run would remove {len(leaving)} accounts ({first_few(leaving)}), and max_removals is {most}. "
            "Nothing was written. Check that the policy and its rosters are complete, or raise max_removals"
        )
