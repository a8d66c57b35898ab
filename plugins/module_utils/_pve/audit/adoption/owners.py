# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Decide from the ACLs whose each pool is, and whose each guest that is in no pool."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...._core.findings import some
from ...._policy import accounts, names
from ...._policy.keys import GATED, MEMBER_GROUPS, MEMBERS
from ...access.directory import USE_GUESTS, Directory
from ...access.snapshot import GROUP
from ...api.cluster import Cluster
from ...store import comments
from ...store.published import Published, published_in

_LONGEST_PROJECT = 45  # leaves room for a number


class NewAccount(NamedTuple):
    pool: str
    people: Collection[str]
    keys: dict[str, Any]  # of its record: who may use it, and how


@dataclass
class Ownership:
    accounts: dict[str, NewAccount] = field(default_factory=dict)
    transfers: dict[int, tuple[str, str]] = field(default_factory=dict)  # VMID -> user and pool
    notes: list[str] = field(default_factory=list)


def find_owners(cluster: Cluster, directory: Directory) -> Ownership:
    found, published = Ownership(), published_in(cluster)
    pools_of = defaultdict(list)
    users_of = directory.users_on("/pool/")
    for pool, comment in sorted(cluster.comments.items()):
        if pool in published.owners or names.is_reserved(pool):
            continue
        users = _likeliest(directory, pool, users_of[pool])
        if pool in published.kept:
            found.notes.append(f"Pool {pool} is left out: it is kept for {published.kept[pool]}, who was offboarded")
        elif comments.has_line(comment):
            found.notes.append(f"Pool {pool} is left out: its comment holds a damaged record. Remove that line")
        elif len(users) == 1:
            pools_of[users[0]].append(pool)
        elif users:
            _add_project(found, directory, published, pool, users, f"{some(users)} share it")
        elif guests := cluster.members(pool):
            found.notes.append(
                f"Pool {pool} is left out: it is granted to no ordinary user. Its guests: {some(guests)}"
            )
    homes = _add_users(found, cluster, directory, published, pools_of)
    for account, new in found.accounts.items():
        if others := sorted(users_of[new.pool].difference(new.people)):
            found.notes.append(f"Pool {new.pool} goes to {account}, who is also charged for its use by {some(others)}")
    _add_transfers(found, cluster, directory, homes)
    return found


def _add_users(
    found: Ownership, cluster: Cluster, directory: Directory, published: Published, pools_of: dict[str, list[str]]
) -> dict[str, str]:
    """Add an account for each user, and return each one's own pool. Any further pool becomes a project of theirs."""
    homes = {account: pool for pool, account in published.owners.items()}
    for user, pools in pools_of.items():
        if user not in homes:
            homes[user] = max(pools, key=lambda pool: (_named_for(pool, user), len(cluster.members(pool))))
            found.accounts[user] = NewAccount(homes[user], [user], _access(directory, [user], f"/pool/{homes[user]}"))
        for pool in pools:
            if pool != homes[user]:
                _add_project(found, directory, published, pool, [user], f"its user {user} has pool {homes[user]}")
    return homes


def _add_project(
    found: Ownership, directory: Directory, published: Published, pool: str, users: list[str], why: str
) -> None:
    """Add a project for a shared pool. A Proxmox group stays the way in, so that later joiners are members too."""
    path, taken = f"/pool/{pool}", {*found.accounts, *published.accounts}
    stem = accounts.of_project(pool.replace("/", "-")[:_LONGEST_PROJECT])
    account = next(name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 2))) if name not in taken)
    access = _access(directory, users, path)
    groups = {
        grant.who
        for user in users
        for grant in directory.grants[user]
        if (grant.kind, grant.path) == (GROUP, path)
        if directory.gives(grant) & (USE_GUESTS if access else {"VM.Allocate"})
    }
    members = sorted(set(users).difference(*(directory.snapshot.groups[group] for group in groups)))
    keys = {key: people for key, people in ((MEMBERS, members), (MEMBER_GROUPS, sorted(groups))) if people}
    found.accounts[account] = NewAccount(pool, users, keys | access)
    found.notes.append(f"Pool {pool} becomes {account}: {why}")


def _add_transfers(found: Ownership, cluster: Cluster, directory: Directory, homes: dict[str, str]) -> None:
    users_of = directory.users_on("/vms/")
    for vmid, guest in sorted(cluster.listed.items()):
        if guest.pool or guest.template or len(users_of[str(vmid)]) != 1:
            continue
        (user,) = users_of[str(vmid)]
        if user not in homes:
            pool = names.default_pool(user)
            if pool in cluster.comments or pool in homes.values():
                found.notes.append(f"Guest {vmid} is that of {user}, who has no pool, and the name {pool} is taken")
                continue
            homes[user] = pool
            found.accounts[user] = NewAccount(pool, [user], _access(directory, [user], f"/vms/{vmid}"))
        found.transfers[vmid] = user, homes[user]


def _access(directory: Directory, users: list[str], path: str) -> dict[str, Any]:
    """Choose `access: gated` for people who cannot create guests today, so that adoption gives nobody more."""
    return {} if all(_may_create(directory, user, path) for user in users) else {"access": GATED}


def _may_create(directory: Directory, user: str, path: str) -> bool:
    return "VM.Allocate" in directory.access.privileges(user, path)


def _likeliest(directory: Directory, pool: str, users: set[str]) -> list[str]:
    named = [user for user in users if _named_for(pool, user)]
    return sorted(named or [user for user in users if _may_create(directory, user, f"/pool/{pool}")] or users)


def _named_for(pool: str, user: str) -> bool:
    return pool.lower() in (names.login(user).lower(), names.default_pool(user).lower())
