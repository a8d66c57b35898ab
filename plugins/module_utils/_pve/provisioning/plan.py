# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plan the states that the cluster passes through.

Revoke before granting, so that an interrupted run leaves no extra access.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TypeAlias

from ..._core.findings import same_for
from ..._policy.accounts import project_of
from ..._policy.grants import named_storages
from ..._policy.model import HOLDS_POOL, POLICY_POOL
from ..access.roles import OPTIONAL_ROLES, supported_roles
from ..access.snapshot import USER, Acl, Snapshot
from ..api.listings import Storage
from ..store import comments, retired
from ..store.published import Published, record_line
from .acl import plan_acl
from .cluster_policy import cluster_lines
from .desired import DesiredState
from .facts import Facts
from .removal import remove_records, vacated_pools
from .shared_keys import with_shared_keys, without_unused_keys
from .storages import media_storages, private_backings, system_for, wanted_storage
from .users import with_users, without_users

Plan: TypeAlias = tuple[Snapshot, ...]  # the first is the cluster as it is


def make_plan(facts: Facts, desired: DesiredState, warnings: list[str]) -> Plan:
    snapshot, records = facts.snapshot, desired.policy.records
    vacated = vacated_pools(facts.published, desired)
    warnings += map(_unknown, sorted(desired.leaving.difference(snapshot.users, vacated.values())))
    lines = cluster_lines(facts.published, desired, warnings)
    acl = plan_acl(facts, desired, warnings)

    bounded = _with_cluster_line(with_own_pools(snapshot) if desired.present else snapshot, lines.meanwhile)
    bounded = with_shared_keys(bounded, desired)
    revoked = without_users(replace(bounded, acl=acl.kept), desired, acl.people | _admins(bounded), warnings)
    left = {pool: account for pool, account in vacated.items() if account in desired.leaving}
    parents = {f"/pool/{r.pool.rpartition('/')[0]}": f"it holds the pool {r.pool}" for r in records.values()}
    cleared = remove_records(revoked, left, {**parents, **facts.occupied}, warnings, offboarding=True)
    given = _with_accounts(with_users(cleared, facts, desired, warnings), desired, acl.granted, warnings)
    given = replace(given, pools={**given.pools, **retired.renamed(given.pools, desired.renamed)})
    # An old record goes after the new one has come. Two records deny their user, while none may make them unlimited.
    old_pools = {pool: account for pool, account in vacated.items() if account in records}
    moved = remove_records(given, old_pools, facts.occupied, warnings, offboarding=False)
    return (
        snapshot,
        bounded,
        cleared,
        given,
        _with_cluster_line(without_unused_keys(moved, snapshot, desired), lines.final),
    )


def with_own_pools(state: Snapshot) -> Snapshot:
    return replace(state, pools={POLICY_POOL: "", HOLDS_POOL: "", **state.pools})


def _unknown(account: str) -> str:
    if project_of(account):
        return f"{account} has no record; is the name spelled right?"
    return f"{account} has no record and is no Proxmox user; is the id spelled right?"


def _admins(state: Snapshot) -> set[str]:
    return set(Published({POLICY_POOL: state.pools.get(POLICY_POOL, "")}).readable_admins)


def _with_cluster_line(state: Snapshot, line: str | None) -> Snapshot:
    if line is None:
        return state
    return replace(state, pools={**state.pools, POLICY_POOL: comments.replace(state.pools[POLICY_POOL], line)})


def _with_accounts(state: Snapshot, desired: DesiredState, granted: Acl, warnings: list[str]) -> Snapshot:
    storages, unconfirmed = _private_storages(state, desired, warnings)
    for _record, storage in media_storages(desired):
        current = state.storages.get(storage.name, storage)
        storages[storage.name] = storage._replace(disabled=current.disabled)
    state = replace(state, storages={**state.storages, **storages})
    warnings.extend(_missing_storages(state, desired))
    due = {
        grant: flag
        for grant, flag in granted.items()
        if grant.who in (state.users if grant.kind == USER else state.groups) and grant.path not in unconfirmed
    }
    unused = OPTIONAL_ROLES.difference(state.roles, (grant.role for grant in due))
    roles = {role: privileges for role, privileges in supported_roles(state.roles).items() if role not in unused}
    return replace(
        state,
        roles={**state.roles, **roles} if desired.present else state.roles,
        acl={**state.acl, **due},
        pools={**state.pools, **_comments(state, desired, storages)},
    )


def _private_storages(
    state: Snapshot, desired: DesiredState, warnings: list[str]
) -> tuple[dict[str, Storage], set[str]]:
    """Define the private storages, and list the ACL paths of those with no dataset. Those must not be granted."""
    storages, unconfirmed, noun = {}, set(), system_for(desired).noun
    for record, backing in private_backings(desired):
        if storage := wanted_storage(desired, record, backing, state.storages.get(record.pool)):
            storages[record.pool] = storage
        else:
            unconfirmed.add(f"/storage/{record.pool}")
            warnings.append(
                f"{record.account}: no node is known to have the {noun} {backing}, so its storage is not set"
            )
    return storages, unconfirmed


def _missing_storages(state: Snapshot, desired: DesiredState) -> Iterator[str]:
    known = {*state.storages, *(record.pool for record, _backing in private_backings(desired))}
    accounts = defaultdict(list)
    for record in desired.policy.records.values():
        for storage in named_storages(record):
            if storage not in known:
                accounts[storage].append(record.account)
    for storage, (first, *others) in accounts.items():
        yield f"{first}: the record names the storage {storage}, which the cluster does not have{same_for(others)}"


def _comments(state: Snapshot, desired: DesiredState, storages: Collection[str]) -> dict[str, str]:
    published = Published(state.pools)
    wanted = {}
    for record in desired.policy.records.values():
        created = set(published.created(record.pool)) if record.pool in state.pools else {"pool"}
        # A storage cannot carry a mark. One on the account's own dataset or folder is ours, if only from a run that was
        # interrupted before it wrote the record.
        own = {"storage": record.pool, "media": record.private_media}
        line = record_line(record, created.union(kind for kind, name in own.items() if name in storages), state.pools)
        wanted[record.pool] = comments.replace(state.pools.get(record.pool), line)
    return wanted
