# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The policy as the cluster stores it: a record in the comment of each user's pool, and the rest in that of `uq`."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from . import comments as codec
from . import names
from .keys import group_keys
from .model import POLICY_POOL, DamagedRecordError, Group, PolicyError, Record
from .parser import HEADROOM, headroom, parse_record, with_headroom
from .places import Place, named, section
from .records import resolve_group
from .values import listed

_CLUSTER = "cluster"
_KEPT = "kept"
_CREATED = "created"
_CREATABLE = ("pool", "storage")
_FIX = "Provision the policy again, or fix the pool's comment."


def record_line(record: Record, created: Iterable[str] = ()) -> str:
    """`created` says which of "pool" and "storage" provisioning made, and so may remove."""
    notes = {_CREATED: sorted(set(created)), HEADROOM: record.headroom_percent}
    return codec.encode(record.account, {**record.document, **{key: note for key, note in notes.items() if note}})


def kept_line(user: str, created: Iterable[str]) -> str:
    """Takes the place of a record while what provisioning made for its user cannot be removed yet."""
    return codec.encode(_KEPT, {"user": user, _CREATED: sorted(created)})


def cluster_line(admins: Iterable[str], groups: Iterable[Group]) -> str:
    budgets = {group.name: {"members": sorted(group.members), **group.document} for group in groups}
    return codec.encode(_CLUSTER, {"admins": sorted(admins), "groups": budgets})


class Published:
    """Reads a record only when it is asked for, so that one user's damage, and cost, are theirs alone."""

    def __init__(self, comments: Mapping[str, str]) -> None:
        self._comments = comments
        self._records: dict[str, Record] = {}
        self._pools: dict[str, list[str]] = {}
        self.owners: dict[str, str] = {}
        for pool, comment in comments.items():
            # Pipelines can write beneath `uq`, so nothing there may pass for a record.
            if not names.is_reserved(pool) and (user := codec.subject(comment)) and names.USER.matches(user):
                self.owners[pool] = user
                self._pools.setdefault(user, []).append(pool)

    @property
    def users(self) -> Collection[str]:
        return self._pools.keys()

    @property
    def admins(self) -> tuple[str, ...]:
        return tuple(self._cluster.get("admins", ()))

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        return tuple(resolve_group(name, layer) for name, layer in self._cluster.get("groups", {}).items())

    @cached_property
    def kept(self) -> dict[str, str]:
        """Pool -> the offboarded user for whom it was kept."""
        found = {}
        for pool in self._unowned:
            with contextlib.suppress(DamagedRecordError):
                if codec.subject(self._comments[pool]) == _KEPT:
                    found[pool] = str(self._payload(pool).get("user"))
        return {pool: user for pool, user in found.items() if names.USER.matches(user)}

    @property
    def holders(self) -> dict[str, str]:
        """Pool -> user, by a record or by what they left behind."""
        return self.kept | self.owners

    @cached_property
    def _unowned(self) -> tuple[str, ...]:
        return tuple(pool for pool in self._comments if pool not in self.owners and not names.is_reserved(pool))

    @cached_property
    def _nameless(self) -> tuple[str, ...]:
        """Pools with a line of ours that is too damaged to say whose it is."""
        return tuple(pool for pool in self._unowned if pool not in self.kept and codec.has_line(self._comments[pool]))

    def record(self, user: str) -> Record | None:
        if user not in self._pools:
            self._rule_out_damage(user)
            return None
        if user not in self._records:
            self._records[user] = self._parse(user)
        return self._records[user]

    def created(self, pool: str) -> frozenset[str]:
        """Empty when in doubt, so that nothing is removed on the word of a damaged line."""
        try:
            made = self._payload(pool).get(_CREATED) if pool in self.owners or pool in self.kept else None
        except DamagedRecordError:
            return frozenset()
        return frozenset(kind for kind in _CREATABLE if isinstance(made, list) and kind in made)

    def _parse(self, user: str) -> Record:
        pool, *others = sorted(self._pools[user])
        if others:
            raise DamagedRecordError(
                f"{user} has a record on more than one pool: {', '.join([pool, *others])}. "
                "Remove the userquota line from the comments of all but one."
            )
        spec = {key: value for key, value in self._payload(pool).items() if key != _CREATED}
        top = Place()
        try:
            percent = (top / HEADROOM).read(headroom, spec.pop(HEADROOM, 0)) or 0
            top.raise_problems()
            return with_headroom(parse_record(user, {**spec, "pool": pool}), percent)
        except PolicyError as error:
            raise _damaged(f"The record of {user}", pool, error) from None

    def _payload(self, pool: str) -> dict[str, Any]:
        try:
            stored = codec.decode(self._comments.get(pool))
        except DamagedRecordError as error:
            raise DamagedRecordError(f"Pool {pool}: {error}. {_FIX}") from None
        if stored and pool == POLICY_POOL and stored.subject != _CLUSTER:
            raise DamagedRecordError(f"Pool {pool}: its line is for {stored.subject}, not for the cluster. {_FIX}")
        return stored.payload if stored else {}

    @cached_property
    def _cluster(self) -> dict[str, Any]:
        top = Place()
        keys = {"admins": listed(names.USER), "groups": named(names.GROUP, section(group_keys()))}
        try:
            parts = top.read(section(keys), self._payload(POLICY_POOL)) or {}
            top.raise_problems()
        except PolicyError as error:
            raise _damaged("The list of admins and groups", POLICY_POOL, error) from None
        return parts

    def _rule_out_damage(self, user: str) -> None:
        """An admin without a record is unlimited, so for them any line that might be theirs is an error."""
        for pool in (*self._nameless, *self._remnants(user)):
            if pool == names.default_pool(user) or user in self.admins:
                raise DamagedRecordError(f"Pool {pool} has a damaged record, which may be that of {user}. {_FIX}")

    def _remnants(self, user: str) -> Iterator[str]:
        """Pools with what is left of this user's line, after it lost its head or was cut within the user id."""
        for pool, comment in self._comments.items():
            if owner := self.owners.get(pool):
                if user.startswith(owner) and f"{owner} {{" not in comment:
                    yield pool
            elif not names.is_reserved(pool) and f"{user} {{" in (comment or ""):
                yield pool


def _damaged(what: str, pool: str, error: PolicyError) -> DamagedRecordError:
    problems = "; ".join(error.problems[:3])
    return DamagedRecordError(f"{what} on pool {pool} is damaged, or from a newer release ({problems}). {_FIX}")
