# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Decide from the ACLs whose each pool is. A user has one pool, and a pool one user."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ...._core.findings import some
from ...._policy import comments, names
from ...._policy.published import Published
from ...access.directory import Directory
from ...api.cluster import Cluster

_USE_GUESTS = frozenset({"VM.Allocate", "VM.Console", "VM.PowerMgmt"})


def new_owners(cluster: Cluster, directory: Directory, taken: Mapping[str, str], notes: list[str]) -> dict[str, str]:
    """User -> pool. `taken` gives the user of each pool that has a record already."""
    users_of, pools_of = directory.users_on("/pool/"), defaultdict(list)
    offboarded = Published(cluster.comments).kept
    for pool, comment in sorted(cluster.comments.items()):
        if pool in taken or names.is_reserved(pool):
            continue
        users = _likeliest(directory, pool, users_of[pool])
        if pool in offboarded:
            notes.append(f"Pool {pool} is left out: it is kept for {offboarded[pool]}, who was offboarded")
        elif comments.has_line(comment):
            notes.append(f"Pool {pool} is left out: its comment holds a damaged record. Remove that line")
        elif len(users) == 1:
            pools_of[users[0]].append(pool)
            if others := sorted(users_of[pool] - {*users}):
                notes.append(f"Pool {pool} goes to {users[0]}, who is also charged for its use by {some(others)}")
        elif users:
            notes.append(
                f"Pool {pool} is left out: {some(users)} share it. Give it to one of them, "
                "or give each a pool and let them share a budget under `groups`"
            )
        elif guests := cluster.members(pool):
            notes.append(f"Pool {pool} is left out: it is granted to no ordinary user. Its guests: {some(guests)}")
    existing = {user: pool for pool, user in taken.items()}
    owners = {}
    for user, pools in pools_of.items():
        kept = existing.get(user) or max(pools, key=lambda p: (_named_for(p, user), len(cluster.members(p))))
        if user not in existing:
            owners[user] = kept
        notes.extend(
            f"Pool {pool} is left out: its user {user} has pool {kept}, and a user has only one. Move its guests there"
            for pool in pools
            if pool != kept
        )
    return owners


def may_create(directory: Directory, user: str, pool: str) -> bool:
    return "VM.Allocate" in directory.access.privileges(user, f"/pool/{pool}")


def _likeliest(directory: Directory, pool: str, users: set[str]) -> list[str]:
    named = [user for user in users if _named_for(pool, user)]
    return sorted(named or [user for user in users if may_create(directory, user, pool)] or users)


def _named_for(pool: str, user: str) -> bool:
    return pool.lower() in (names.login(user).lower(), names.default_pool(user).lower())
