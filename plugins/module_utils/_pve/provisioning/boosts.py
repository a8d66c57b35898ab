# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plan the pools beneath which managers and admins store their boosts, and clear away the boosts that are over."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from ..._policy.accounts import ROOT
from ..._policy.model import DamagedRecordError, Record
from ..access.permissions import Access
from ..access.roles import BOOST_ROLES, BOOSTS
from ..access.snapshot import Grant, Snapshot
from ..access.spellings import Spellings
from ..store import boosts, comments
from ..store.published import Published
from .desired import DesiredState
from .plan import Plan

_COMMENT = "Quota bookkeeping. Put no guest here."  # Proxmox lists the pool wherever its author picks one


def with_boost_pools(plan: Plan, desired: DesiredState, spellings: Spellings) -> Plan:
    """Revoke with the plan's first step, and do the rest after its last."""
    authors = _authors(plan[-1], desired, spellings)
    final = _with_grants(_with_pools(plan[-1], authors, desired), authors)
    revoked = plan[-1].acl.keys() - final.acl.keys()
    acls = ({grant: flag for grant, flag in state.acl.items() if grant not in revoked} for state in plan[1:])
    return plan[0], *(replace(state, acl=acl) for state, acl in zip(plan[1:], acls, strict=True)), final


def _authors(state: Snapshot, desired: DesiredState, spellings: Spellings) -> set[str]:
    """Who is to have a parent. The records of other policies are read only if one's place is in doubt."""
    published = Published(state.pools)
    present = {author for pool in state.pools if pool.startswith(boosts.PREFIX) and (author := boosts.author_of(pool))}
    authors = _managers(state, desired.policy.records.values(), spellings)
    try:
        authors |= state.users.intersection(published.admins).difference([ROOT])
        if unexplained := present - authors - {ROOT}:
            records = filter(None, map(published.record, published.accounts))
            authors |= unexplained & _managers(state, records, spellings)
    except DamagedRecordError:  # what cannot be read may name any of them
        authors |= present & state.users
    authors |= present & {ROOT}  # whose parent is made with their first boost
    return authors if desired.present else authors & present


def _managers(state: Snapshot, records: Iterable[Record], spellings: Spellings) -> set[str]:
    """Those who can give a boost, with the members of manager groups."""
    capped = {(record.managers, record.manager_groups) for record in records if record.manager_boosts.amounts}
    named = {spellings.get(user) or user for users, _groups in capped for user in users}
    grouped = {user for _users, groups in capped for group in groups for user in state.groups.get(group, ())}
    return (named | grouped) & state.users


def _with_pools(state: Snapshot, authors: Collection[str], desired: DesiredState) -> Snapshot:
    spent, recorded = (
        set(boosts.spent(state.pools, desired.today) if desired.today else ()),
        Published(state.pools).accounts,
    )
    pools = {**dict.fromkeys(map(boosts.parent_of, authors), _COMMENT), **state.pools}
    for boost in boosts.decode(state.pools):
        if new_name := desired.renamed.get(boost.account):
            pools[boost.poolid] = comments.replace(pools[boost.poolid], boost._replace(account=new_name).line)
        elif boost.account in desired.leaving and boost.account not in recorded:
            spent.add(boost.poolid)
    spent |= {pool for pool in pools if (author := boosts.author_of(pool)) and author not in authors}
    return replace(state, pools={pool: comment for pool, comment in pools.items() if pool not in spent})


def _with_grants(state: Snapshot, authors: Collection[str]) -> Snapshot:
    """Nobody else keeps a role there: an author can pass their right on, and a nested pool's ACLs outlive it."""
    acl = {grant: flag for grant, flag in state.acl.items() if not grant.path.startswith(f"/pool/{boosts.PREFIX}")}
    access = Access(replace(state, acl=acl)) if authors else None
    paths = {author: f"/pool/{boosts.parent_of(author)}" for author in authors}
    due = {
        Grant(path, author, BOOSTS): True
        for author, path in paths.items()
        # A grant would replace an administrator's inherited roles.
        if access and "Pool.Allocate" not in access.privileges(author, f"{path}/*")
    }
    return replace(state, acl=acl | due, roles={**state.roles, **BOOST_ROLES} if due else state.roles)
