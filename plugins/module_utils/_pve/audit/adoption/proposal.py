# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A policy for a cluster that is already in use: one under which nobody is over quota."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...._core.dimensions import CORES, INSTANCES, MEMORY, NET_RATE
from ...._core.errors import QuotaError
from ...._core.findings import some
from ...._policy.keys import GATED
from ...._policy.model import Group, PolicyError, Record
from ...._policy.parser import parse_policy, parse_record
from ...._policy.published import Published
from ...._policy.records import resolve_group
from ...access.directory import directory_of, hidden_paths
from ...accounting.status import QuotaStatus, depth_for, group_status, read_statuses
from ...api.cluster import Cluster
from ..view import View
from .owners import may_create, new_owners
from .sizing import covering

MOST_SPARE_PERCENT = 1000


@dataclass(frozen=True)
class Proposal:
    policy: dict[str, Any]
    notes: list[str]


def propose(cluster: Cluster, spare_percent: int) -> Proposal:
    if not 0 <= spare_percent <= MOST_SPARE_PERCENT:
        raise QuotaError(f"spare_percent must be from 0 to {MOST_SPARE_PERCENT}, not {spare_percent}")
    if paths := hidden_paths(cluster):
        raise QuotaError(f"An ACL hides {some(paths)} from the API account, so usage cannot be known. Use another")
    view, directory = View(cluster, Published(cluster.comments)), directory_of(cluster)
    if view.policy_damage:
        raise QuotaError(view.policy_damage)
    notes: list[str] = []
    accounts = {user: _kept(view, account, spare_percent, notes) for user, account in view.statuses.items()}
    for user, pool in new_owners(cluster, directory, view.owners, notes).items():
        # Someone who cannot create guests today is not given that.
        seed = {CORES.key: 0, MEMORY.key: 0, INSTANCES.key: 0}
        seed_access = {} if may_create(directory, user, pool) else {"access": GATED}
        accounts[user] = covering(seed | seed_access, partial(_account, view, user, pool), spare_percent)
    accounts = _usable(view, accounts, notes)
    records = [account.record for _user, account in sorted(accounts.items()) if account.record]
    administrators = {user for user in directory.snapshot.users if directory.is_administrator(user)}
    parts = {
        "admins": sorted(administrators.union(view.admins)),
        "groups": {group.name: _budget(group, accounts, spare_percent, notes) for group in view.groups},
    }
    policy = {"version": 0, **{key: part for key, part in parts.items() if part}}
    policy["users"] = {record.account: {"pool": record.pool, **record.document} for record in records}
    parse_policy(policy)  # what provisioning would refuse is not proposed
    return Proposal(policy, [*notes, *_remarks(view, accounts, records)])


def _account(view: View, user: str, pool: str, document: Mapping[str, Any]) -> QuotaStatus:
    try:
        record = parse_record(user, {**document, "pool": pool})
    except PolicyError as error:
        return QuotaStatus(user, None, QuotaError("; ".join(error.problems)))
    depth = depth_for([record, *view.groups_of.get(user, ())])
    return read_statuses(view.cluster, [(record, depth)], confirm=False)[0]


def _kept(view: View, account: QuotaStatus, spare_percent: int, notes: list[str]) -> QuotaStatus:
    if account.record is None or not account.over_quota:
        return account
    notes.extend(f"{violation.message}; the proposal raises it" for violation in account.violations())
    return covering(account.document, partial(_account, view, account.name, account.record.pool), spare_percent)


def _usable(view: View, accounts: Mapping[str, QuotaStatus], notes: list[str]) -> dict[str, QuotaStatus]:
    """Leave out whom no valid record is known to cover."""
    reasons = {}
    for user, account in accounts.items():
        if account.error and account.record and user in view.accounts:
            notes.append(f"{user} keeps their record, unchecked: {account.error}")
        elif account.error:
            reasons[user] = account.error
    records = [account.record for account in accounts.values() if account.record]
    private = {record.private_storage: record.account for record in records}
    for record in records:
        for storage in (*record.storages, *record.media_storages):
            if (owner := private.get(storage, record.account)) == record.account:
                continue
            if owner in view.accounts:
                reasons[record.account] = f"they have disks on {storage}, the private storage of {owner}. Move those"
            else:
                reasons[owner] = (
                    f"storage {storage} has their pool's name, and so would be theirs alone. Use a new pool"
                )
    notes.extend(f"{user} is left out: {reason}" for user, reason in sorted(reasons.items()))
    return {user: account for user, account in accounts.items() if user not in reasons}


def _budget(group: Group, accounts: Mapping[str, QuotaStatus], spare_percent: int, notes: list[str]) -> dict[str, Any]:
    members = [user for user in group.members if user in accounts]
    if gone := [user for user in group.members if user not in accounts]:
        notes.append(f"Group {group.name} loses {some(gone)}, who have no record in the proposal")

    def under(document: Mapping[str, Any]) -> QuotaStatus:
        return group_status(resolve_group(group.name, {**document, "members": members}), accounts, members)

    notes.extend(f"{violation.message}; the proposal raises it" for violation in under(group.document).violations())
    return {"members": members, **covering(group.document, under, spare_percent).document}


def _remarks(view: View, accounts: Mapping[str, QuotaStatus], records: list[Record]) -> Iterator[str]:
    if guests := [guest.vmid for guest in view.guests if guest.pool is None and not guest.template]:
        yield f"Guests in no pool count toward nobody: {some(sorted(guests))}. Add each to a pool, and propose again"
    if idle := [r.account for r in records if r.account not in view.accounts and not view.cluster.members(r.pool)]:
        yield f"With no guests to go by, these users have limits of 0: {some(idle)}. Set them"
    if any(record.private_storage for record in records):
        yield "The cluster does not store `private-storage`. Add it, or provisioning leaves the hard caps as they are"
    for record in records:
        for vmid, allocation in accounts[record.account].allocations.items():
            yield from (
                f"{record.account}: in guest {vmid}, {what}, so the limit covers the most that it could take: {fix}"
                for meter, what, fix in allocation.unbounded()
                if meter.dimension is not NET_RATE
            )
