# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plan the ACL. The grants of a user or group are the union over all accounts, those of other policies included."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..._core.findings import some
from ..._policy.accounts import ROOT, project_of
from ..._policy.keys import MANAGERS, MEMBERS
from ..._policy.model import Record
from ..access.grants import Holder, holder_of, holders_of, is_ours, union_of_grants
from ..access.inheritance import DueGrants, Loss, due_grants
from ..access.roles import AUDITOR, MEDIA, TEMPLATE
from ..access.snapshot import GROUP, USER, Acl, Grant
from .desired import DesiredState
from .facts import Facts


class AclPlan(NamedTuple):
    kept: Acl  # what is left after the revocations
    granted: Acl  # what this run's accounts are due, whether or not it is there already
    people: frozenset[str]  # users who are in some account afterwards; complete only for those of this run


def plan_acl(facts: Facts, desired: DesiredState, warnings: list[str]) -> AclPlan:
    own = list(desired.policy.records.values())
    accounts = {*desired.policy.accounts, *desired.leaving, *desired.renamed}
    before = _published_holders(facts, accounts)
    managed = set().union(*before.values(), *(holders_of(record, facts.spellings) for record in own))
    others, damaged = _other_accounts(facts, accounts, _people(facts, managed))
    wanted = union_of_grants([*others, *own], facts.zones, facts.spellings)

    stale = {grant for grant in facts.snapshot.acl if is_ours(grant) and holder_of(grant) in managed}
    stale -= _kept_for_damaged_records(facts, stale, damaged, before, warnings)
    stale |= _revoked_on_guests(facts, desired, before, stale, warnings)
    remaining = {grant: flag for grant, flag in facts.snapshot.acl.items() if grant in wanted or grant not in stale}
    due = due_grants(replace(facts.snapshot, acl=remaining), wanted)
    revoked = stale.difference(due.granted) | due.needless

    ours = union_of_grants(own, facts.zones, facts.spellings)
    places = {(grant.path, holder_of(grant)) for grant in ours}
    warnings += _skip_warnings(due, ours)
    warnings += _membership_warnings(desired, others)
    return AclPlan(
        kept={grant: flag for grant, flag in facts.snapshot.acl.items() if grant not in revoked},
        # Another account's UQ-Media falls due when the group grant that made it needless goes.
        granted={g: flag for g, flag in due.granted.items() if (g.path, holder_of(g)) in places or g.role == MEDIA},
        people=frozenset(_people(facts, map(holder_of, wanted))),
    )


def _published_holders(facts: Facts, accounts: Collection[str]) -> dict[str, set[Holder]]:
    """Find who had each account's grants until now, by pool. A user who has no pool is listed under their id."""
    published = facts.published
    pools = {pool: account for pool, account in published.holders.items() if account in accounts}
    pools |= {account: account for account in set(accounts).difference(pools.values())}
    records = {record.account: record for record in published.readable(accounts)}
    holders = {}
    for pool, account in pools.items():
        if account in records:
            holders[pool] = set(holders_of(records[account], facts.spellings))
        else:
            holders[pool] = set(facts.granted_on_pool.get(pool, ())) if pool in published.owners else set()
        if not project_of(account):
            holders[pool].add(Holder(USER, facts.spellings.get(account) or account))
    return holders


def _other_accounts(
    facts: Facts, accounts: Collection[str], people: Collection[str]
) -> tuple[list[Record], dict[str, str]]:
    """Find other runs' accounts that may grant these people something: their records, and damaged ones' pools."""
    published = facts.published
    others = set(published.accounts).difference(accounts)
    readable = published.readable(sorted(others))
    damaged = others.difference(record.account for record in readable)
    theirs = {user for user in published.users if facts.spellings.get(user, user) in people}
    records = [r for r in readable if r.project or r.managers or r.manager_groups or r.account in theirs]
    return records, {pool: account for pool, account in published.owners.items() if account in damaged}


def _kept_for_damaged_records(
    facts: Facts, grants: Collection[Grant], damaged: Mapping[str, str], pools: Collection[str], warnings: list[str]
) -> set[Grant]:
    """Keep the grants that a damaged record may call for, except those on this run's `pools`."""
    paths = {f"/{kind}/{pool}" for pool in pools for kind in ("pool", "storage")}
    spared = set()
    for pool, account in damaged.items():
        holders = set(facts.granted_on_pool.get(pool, ()))
        if theirs := {grant for grant in grants if holder_of(grant) in holders and grant.path not in paths}:
            spared |= theirs
            warnings.append(
                f"{', '.join(sorted({grant.who for grant in theirs}))}: grants on shared storages, bridges and "
                f"templates are kept, as the record of {account} cannot be read. Provision its policy again"
            )
    return spared


def _revoked_on_guests(
    facts: Facts, desired: DesiredState, before: Mapping[str, set[Holder]], stale: set[Grant], warnings: list[str]
) -> set[Grant]:
    """Find the grants to revoke on the guests of accounts that someone loses, and warn about those that stay.

    Our roles are always revoked. A member or a manager who is removed loses every role.
    """
    records = {record.pool: record for record in desired.policy.records.values()}
    members = {pool: _people(facts, holders_of(record, facts.spellings)) for pool, record in records.items()}
    active = {
        pool: _people(facts, (who for who, theirs in holders_of(record, facts.spellings).items() if not theirs.locked))
        for pool, record in records.items()
    }
    removed = _removed_members(facts, desired, before)
    revoked = set()
    for grant in facts.snapshot.acl:
        pool = facts.guest_pools.get(grant.path)
        if pool is None or pool not in before or grant.role == "NoAccess" or grant in stale:
            continue
        record = records.get(pool)
        staying = active.get(pool, set())
        # Whoever has left one of its groups is known only by not being among its people.
        outsider = (
            record and (record.project or record.manager_groups) and grant.kind == USER and grant.who not in staying
        )
        for_use = is_ours(grant) and grant.role not in (TEMPLATE, AUDITOR)
        if (outsider and for_use) or grant.user in removed.get(pool, ()):
            revoked.add(grant)
        elif leavers := _people(facts, [holder_of(grant)]) & _people(facts, before[pool]) - staying:
            # A role that they gave to a group of theirs must not get them round an expiry or a removal.
            if is_ours(grant) if grant.kind == USER else for_use and record and (record.locked or record.project):
                revoked.add(grant)
            else:
                warnings.append(
                    f"{', '.join(sorted(leavers))}: keeps the role {grant.role} on {grant.path} in pool {pool}. "
                    f"To end that: {grant.removal}"
                )
        elif removed.get(pool) and grant.user not in members.get(pool, ()) and not is_ours(grant):
            warnings.append(
                f"{grant.who}: has the role {grant.role} on {grant.path} in pool {pool}, which a removed member may "
                f"have given. To end that: {grant.removal}"
            )
    return revoked


def _removed_members(facts: Facts, desired: DesiredState, before: Mapping[str, set[Holder]]) -> dict[str, set[str]]:
    """For each pool, the members and managers whom this run takes out of its account."""
    removed = {}
    for pool, account in facts.published.holders.items():
        if pool in before:
            record = desired.policy.records.get(desired.renamed.get(account, account))
            after = holders_of(record, facts.spellings) if record else ()
            removed[pool] = (
                _people(facts, before[pool]) - _people(facts, after) - {facts.spellings.get(account) or account}
            )
    return removed


def _people(facts: Facts, holders: Iterable[Holder]) -> set[str]:
    groups = facts.snapshot.groups
    return {user for kind, name in set(holders) for user in (groups.get(name, ()) if kind == GROUP else [name])}


def _membership_warnings(desired: DesiredState, others: Iterable[Record]) -> Iterator[str]:
    places = defaultdict(list)
    for record in others:
        for key in (MEMBERS, MANAGERS):
            named = record.document.get(key, ())
            if users := ", ".join(user for user in named if user in desired.leaving or user in desired.renamed):
                places[users, key].append(record.account)
    for (users, key), accounts in places.items():
        yield f"{users}: still in the `{key}` of {some(accounts)}, and keeps that access"


def _skip_warnings(due: DueGrants, ours: Acl) -> Iterator[str]:
    """Warn about skipped grants, except on a storage, bridge or template that the user can use anyway."""
    by_holder: dict[tuple[Holder, str], dict[Grant, Loss]] = defaultdict(dict)
    for grant, loss in due.skipped.items():
        if grant in ours and grant.role != AUDITOR and (grant.path.startswith("/pool/") or grant not in due.needless):
            by_holder[holder_of(grant), loss.user][grant] = loss
    for (holder, user), losses in by_holder.items():
        what = some([f"{grant.role} on {grant.path}" for grant in losses], 10)
        if user == ROOT:
            yield f"{user}: skipped {what}, as this user has every privilege anyway"
            continue
        inherited = ", ".join(sorted({role for loss in losses.values() for role in loss.inherited}))
        lost = sorted({privilege for loss in losses.values() for privilege in loss.privileges})
        who, whose = (f"group {holder.name}", f"{user}'s") if holder.kind == GROUP else (user, "their")
        yield (
            f"{who}: skipped {what}, which would replace the inherited {inherited} and so reduce {whose} privileges by "
            f"{some(lost, 3)}. Narrow the ACL that gives {inherited}, or grant that to {user} directly on the same "
            "paths, and provision again"
        )
