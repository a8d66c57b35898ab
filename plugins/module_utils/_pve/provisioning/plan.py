# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From a snapshot and an intent to the states that the cluster passes through. Access goes before it is given."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from ..._policy import comments
from ..._policy.model import HOLDS_POOL, POLICY_POOL, DamagedRecordError, Record
from ..._policy.parser import with_headroom
from ..._policy.published import Published, record_line
from ..access.grants import is_ours, wanted_grants
from ..access.permissions import ROOT, Access
from ..access.roles import USER_ROLES
from ..access.snapshot import Acl, Grant, Snapshot
from ..api.cluster import Storage
from .cluster_policy import cluster_lines
from .intent import Intent
from .removal import leaving_users, vacate, vacated_pools
from .storages import private_datasets, wanted_storage


@dataclass(frozen=True)
class Plan:
    states: tuple[Snapshot, ...]  # the first is the cluster as it is
    warnings: tuple[str, ...] = ()


def make_plan(snapshot: Snapshot, intent: Intent, zones: Mapping[str, str], occupied: Mapping[str, str]) -> Plan:
    """`zones` gives each VNet's zone, and `occupied` the vacated pools and storages that are not empty."""
    published, records = Published(snapshot.pools), intent.policy.records
    warnings = list(intent.policy.warnings)
    leaving, vacated = leaving_users(published, intent), vacated_pools(published, intent)
    strangers = sorted(leaving.difference(snapshot.users, vacated.values()))
    warnings += [f"{user} has no record and is no Proxmox user; is the id spelled right?" for user in strangers]
    lines = cluster_lines(published, intent, leaving, warnings)
    wanted = {grant: flag for record in records.values() for grant, flag in wanted_grants(record, zones).items()}

    bounded = _with_cluster_line(with_own_pools(snapshot) if intent.present else snapshot, lines.meanwhile)
    revoked = _revoke(bounded, {*records, *leaving}, wanted)
    left = {pool: user for pool, user in vacated.items() if user in leaving}
    parents = {f"/pool/{r.pool.rpartition('/')[0]}": f"it holds the pool {r.pool}" for r in records.values()}
    cleared = vacate(revoked, left, {**parents, **occupied}, warnings, offboarding=True)
    given = _give(cleared, intent, wanted, warnings) if intent.present else cleared
    # An old record goes after the new one has come. Two records deny their user, while none may make them unlimited.
    old_pools = {pool: user for pool, user in vacated.items() if user in records}
    moved = vacate(given, old_pools, occupied, warnings, offboarding=False)
    return Plan((snapshot, bounded, cleared, given, _with_cluster_line(moved, lines.final)), tuple(warnings))


def with_own_pools(state: Snapshot) -> Snapshot:
    return replace(state, pools={POLICY_POOL: "", HOLDS_POOL: "", **state.pools})


def _with_cluster_line(state: Snapshot, line: str | None) -> Snapshot:
    if line is None:
        return state
    return replace(state, pools={**state.pools, POLICY_POOL: comments.replace(state.pools[POLICY_POOL], line)})


def _revoke(state: Snapshot, managed: Collection[str], wanted: Acl) -> Snapshot:
    unwanted = {grant for grant in state.acl if grant.who in managed and is_ours(grant) and grant not in wanted}
    return replace(state, acl={grant: flag for grant, flag in state.acl.items() if grant not in unwanted})


def _give(state: Snapshot, intent: Intent, wanted: Acl, warnings: list[str]) -> Snapshot:
    users = state.users.union(intent.policy.users) if intent.create_users else state.users
    warnings.extend(
        f"{user} does not exist in Proxmox, and gets a record but no grants. "
        "Provision again once the user is there, or set create_users"
        for user in intent.policy.users
        if user not in users
    )
    storages, unconfirmed = _private_storages(state, intent, warnings)
    state = replace(state, users=users, roles={**state.roles, **USER_ROLES}, storages={**state.storages, **storages})
    warnings.extend(_missing_storages(state, intent))
    due = {grant: flag for grant, flag in wanted.items() if grant.who in users and grant.path not in unconfirmed}
    acl = {**state.acl, **_harmless(state, due, warnings)}
    return replace(state, acl=acl, pools={**state.pools, **_comments(state, intent, storages)})


def _private_storages(state: Snapshot, intent: Intent, warnings: list[str]) -> tuple[dict[str, Storage], set[str]]:
    """Also the paths of those without a dataset of their user's. A storage there may hold what someone else left."""
    storages, unconfirmed = {}, set()
    for record, dataset in private_datasets(intent):
        if storage := wanted_storage(intent, record, dataset, state.storages.get(record.pool)):
            storages[record.pool] = storage
        else:
            unconfirmed.add(f"/storage/{record.pool}")
            warnings.append(
                f"{record.account}: no node is known to have the dataset {dataset}, so its storage is not set"
            )
    return storages, unconfirmed


def _missing_storages(state: Snapshot, intent: Intent) -> Iterator[str]:
    known = {*state.storages, *(record.pool for record, _dataset in private_datasets(intent))}
    users = defaultdict(list)
    for record in intent.policy.records.values():
        for storage in dict.fromkeys((*record.storages, *record.media_storages)):
            if storage not in known:
                users[storage].append(record.account)
    for storage, (first, *others) in users.items():
        more = f" (the same for {len(others)} more)" if others else ""
        yield f"{first}: the record names the storage {storage}, which the cluster does not have{more}"


def _harmless(state: Snapshot, wanted: Acl, warnings: list[str]) -> Acl:
    """A grant replaces the roles that its user inherits on that path, and so can lock an administrator out."""
    access = Access(state)
    harmful: dict[str, dict[Grant, frozenset[str]]] = defaultdict(dict)
    for grant, propagates in wanted.items():
        if grant not in state.acl and (lost := access.lost(grant.who, grant.path, [grant.role], propagates)):
            harmful[grant.who][grant] = lost
    warnings.extend(_skipped(access, user, grants) for user, grants in harmful.items())
    return {grant: flag for grant, flag in wanted.items() if grant not in harmful.get(grant.who, ())}


def _skipped(access: Access, user: str, grants: Mapping[Grant, frozenset[str]]) -> str:
    what = ", ".join(f"{grant.role} on {grant.path}" for grant in grants)
    if user == ROOT:
        return f"{user}: skipped {what}, as this user has every privilege anyway"
    inherited = ", ".join(sorted({role for grant in grants for role in access.roles(user, grant.path)}))
    lost = sorted(frozenset().union(*grants.values()))
    return (
        f"{user}: skipped {what}, which would replace the inherited {inherited} and so reduce their privileges by "
        f"{', '.join(lost[:3])}{f' and {len(lost) - 3} more' if lost[3:] else ''}. Narrow the ACL that gives "
        f"{inherited}, or grant that to {user} directly on the same paths, and provision again"
    )


def _comments(state: Snapshot, intent: Intent, storages: Collection[str]) -> dict[str, str]:
    published = Published(state.pools)
    wanted = {}
    for record in intent.policy.records.values():
        created = set(published.created(record.pool)) if record.pool in state.pools else {"pool"}
        # A storage cannot carry a mark. One on the user's own dataset is ours, if only from a run that was
        # interrupted before it wrote the record.
        whole = record if intent.policy.private_storage else _with_published_headroom(record, published)
        line = record_line(whole, created | {"storage"} if record.pool in storages else created)
        wanted[record.pool] = comments.replace(state.pools.get(record.pool), line)
    return wanted


def _with_published_headroom(record: Record, published: Published) -> Record:
    """A run that knows nothing of `private-storage` leaves the datasets, and so their headroom, as they are."""
    with contextlib.suppress(DamagedRecordError):
        if record.private_storage and (old := published.record(record.account)) and old.pool == record.pool:
            return with_headroom(record, old.headroom_percent)
    return record
