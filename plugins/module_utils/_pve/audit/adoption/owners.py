# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Decide from the ACLs whose each pool is, and whose each guest that is in no pool."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from itertools import chain, count
from typing import Any, NamedTuple

from ...._core.findings import some
from ...._policy import accounts, names
from ...._policy.keys import GATED, MEMBER_GROUPS, MEMBERS
from ...access.directory import USE_GUESTS, directory_of
from ...access.snapshot import GROUP
from ...api.cluster import Cluster
from ...store import comments
from ...store.published import published_in

_LONGEST_PROJECT = 45  # leaves room for a number


class NewAccount(NamedTuple):
    pool: str
    people: Collection[str]
    keys: dict[str, Any]  # of its record: who may use it, and how


class Ownership:
    """The accounts that a cluster lacks, and the guests that are to move into their pools."""

    def __init__(self, cluster: Cluster) -> None:
        self.accounts: dict[str, NewAccount] = {}
        self.transfers: dict[int, tuple[str, str]] = {}  # VMID -> user and pool
        self.notes: list[str] = []
        self._cluster = cluster
        self._directory = directory_of(cluster)
        self._published = published_in(cluster)
        self._own_pool = {account: pool for pool, account in self._published.owners.items()}
        self._assign_pools()
        self._assign_guests()

    def _assign_pools(self) -> None:
        published, pools_of, users_of = self._published, defaultdict(list), self._directory.users_on("/pool/")
        for pool, comment in sorted(self._cluster.comments.items()):
            if pool in published.owners or names.is_reserved(pool):
                continue
            users, left_out = self._likeliest(pool, users_of[pool]), f"Pool {pool} is left out"
            if pool in published.kept:
                self.notes.append(f"{left_out}: it is kept for {published.kept[pool]}, who was offboarded")
            elif comments.has_line(comment):
                self.notes.append(f"{left_out}: its comment holds a damaged record. Remove that line")
            elif len(users) == 1:
                pools_of[users[0]].append(pool)
            elif users:
                self._add_project(pool, users, f"{some(users)} share it")
            elif guests := self._cluster.members(pool):
                self.notes.append(f"{left_out}: it is granted to no ordinary user. Its guests: {some(guests)}")
        for user, pools in pools_of.items():
            self._give_pools(user, pools)
        for account, new in self.accounts.items():
            if others := some(sorted(users_of[new.pool].difference(new.people))):
                self.notes.append(f"Pool {new.pool} goes to {account}, who is also charged for its use by {others}")

    def _give_pools(self, user: str, pools: list[str]) -> None:
        """Make one of these pools the user's own, unless they have one. Any further pool becomes a project."""
        if user not in self._own_pool:
            best = max(pools, key=lambda pool: (_named_for(pool, user), len(self._cluster.members(pool))))
            self._add_user(user, best, f"/pool/{best}")
        for pool in pools:
            if pool != self._own_pool[user]:
                self._add_project(pool, [user], f"its user {user} has pool {self._own_pool[user]}")

    def _assign_guests(self) -> None:
        """Move each guest that is in no pool to its user's, if it has just one user."""
        users_of = self._directory.users_on("/vms/")
        for vmid, guest in sorted(self._cluster.listed.items()):
            if guest.pool or guest.template or len(users_of[str(vmid)]) != 1:
                continue
            (user,) = users_of[str(vmid)]
            if user not in self._own_pool:
                pool = names.default_pool(user)
                if pool in self._cluster.comments or pool in self._own_pool.values():
                    self.notes.append(f"Guest {vmid} is that of {user}, who has no pool, and the name {pool} is taken")
                    continue
                self._add_user(user, pool, f"/vms/{vmid}")
            self.transfers[vmid] = user, self._own_pool[user]

    def _add_user(self, user: str, pool: str, granted_path: str) -> None:
        self._own_pool[user] = pool
        self.accounts[user] = NewAccount(pool, [user], self._access([user], granted_path))

    def _add_project(self, pool: str, users: list[str], why: str) -> None:
        """Add a project for a shared pool. A Proxmox group stays the way in, so that later joiners are members too."""
        directory, path, taken = self._directory, f"/pool/{pool}", {*self.accounts, *self._published.accounts}
        stem = accounts.of_project(pool.replace("/", "-")[:_LONGEST_PROJECT])
        account = next(name for name in chain([stem], (f"{stem}-{n}" for n in count(2))) if name not in taken)
        access = self._access(users, path)
        groups = {
            grant.who
            for user in users
            for grant in directory.grants[user]
            if (grant.kind, grant.path) == (GROUP, path)
            if directory.gives(grant) & (USE_GUESTS if access else {"VM.Allocate"})
        }
        members = sorted(set(users).difference(*(directory.snapshot.groups[group] for group in groups)))
        keys = {key: people for key, people in ((MEMBERS, members), (MEMBER_GROUPS, sorted(groups))) if people}
        self.accounts[account] = NewAccount(pool, users, keys | access)
        self.notes.append(f"Pool {pool} becomes {account}: {why}")

    def _access(self, users: list[str], path: str) -> dict[str, Any]:
        """Choose `access: gated` for people who cannot create guests today, so that adoption gives nobody more."""
        return {} if all(self._may_create(user, path) for user in users) else {"access": GATED}

    def _may_create(self, user: str, path: str) -> bool:
        return "VM.Allocate" in self._directory.access.privileges(user, path)

    def _likeliest(self, pool: str, users: set[str]) -> list[str]:
        """Narrow a pool's users to those whom it is named for, or else to those who can create guests in it."""
        named = [user for user in users if _named_for(pool, user)]
        return sorted(named or [user for user in users if self._may_create(user, f"/pool/{pool}")] or users)


def _named_for(pool: str, user: str) -> bool:
    return pool.lower() in (names.login(user).lower(), names.default_pool(user).lower())
