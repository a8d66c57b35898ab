# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The policy as the cluster stores it: a record in the comment of each account's pool, the rest in that of `uq`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

from ..._core.grouping import grouped
from ..._policy import accounts, names
from ..._policy.keys import group_keys
from ..._policy.model import POLICY_POOL, DamagedRecordError, Group, Origin, PolicyError, Quotas, Record
from ..._policy.parser import HEADROOM, headroom, parse_record, with_headroom
from ..._policy.places import Place, named, section
from ..._policy.records import resolve_group
from ..._policy.values import listed
from ..api.cluster import Cluster
from ..api.observation import once
from . import comments as codec
from . import labels, shared_keys
from .labels import Labels, labels_of, read_labels
from .lost import lost_record

_CLUSTER = "cluster"
_GROUP_POLICIES = "group-policies"
_KEPT = "kept"
_CREATED = "created"
_CREATABLE = ("pool", "storage", "media")
_UNSHOWN = (_CREATED, _GROUP_POLICIES, labels.TIER)  # a tier shows in the limits that it sets
_FIX = "Provision the policy again, or fix the pool's comment."


def record_line(record: Record, created: Iterable[str] = (), pools: Collection[str] = ()) -> str:
    """The line for a record, less the keys that one of the `pools` has for it.

    `created` says which of "pool", "storage" and "media" are ours to remove.
    """
    document, shared = dict(record.document), shared_keys.shareable(record)
    if shared_keys.PREFIX + shared.digest in pools:
        document = {key: document[key] for key in document.keys() - shared.keys} | {shared_keys.KEY: shared.digest}
    extras = {_CREATED: sorted(set(created)), HEADROOM: record.headroom_percent}
    payload = {**document, **labels_of(record), **{key: extra for key, extra in extras.items() if extra}}
    return codec.encode(accounts.to_subject(record.account), payload)


def kept_line(account: str, created: Iterable[str], origin: Origin | None = None, locked_on: date | None = None) -> str:
    """The line for an offboarded account's pool, while what provisioning made for it cannot be removed yet."""
    selectors = (origin._asdict() if origin else {}) | {labels.LOCKED_ON: locked_on and str(locked_on)}
    payload = {"user": accounts.to_subject(account), _CREATED: sorted(created)}
    return codec.encode(_KEPT, payload | {key: name for key, name in selectors.items() if name})


def cluster_line(admins: Iterable[str], groups: Collection[Group]) -> str:
    policies = {group.name: group.policy for group in groups if group.policy}
    budgets = {group.name: {"members": _member_names(group.members), **group.document} for group in groups}
    owned = {_GROUP_POLICIES: policies} if policies else {}
    return codec.encode(_CLUSTER, {"admins": sorted(admins), "groups": budgets, **owned})


def _member_names(members: Iterable[str]) -> list[str]:
    """List a group's members. A project goes by its bare name, which saves room in a course's long list."""
    return sorted(accounts.project_of(member) or member for member in members)


def shown(comments: Mapping[str, str], pool: str | None) -> dict[str, Any]:
    """What a pool's line says, for a diff or the audit log. Empty if there is none that can be read."""
    with contextlib.suppress(DamagedRecordError):
        if pool and (stored := codec.decode(comments.get(pool))):
            payload = shared_keys.expanded(stored.payload, shared_keys.comment_for(comments, pool))
            said = {key: value for key, value in payload.items() if value is not None and key not in _UNSHOWN}
            return (
                {key: value for key, value in said.items() if value} if pool == POLICY_POOL else {"pool": pool, **said}
            )
    return {}


class Published(Quotas):
    """The records in the cluster's comments. Each is parsed only when asked for, so that its damage stops no other."""

    def __init__(self, comments: Mapping[str, str], lost: Callable[[], Mapping[str, Collection[str]]] = dict) -> None:
        """`lost` gives `lost_records`. It is asked only about an account that seems to have no record."""
        self._comments = comments
        self._lost = lost
        self._records: dict[str, Record] = {}
        self._owners = {
            pool: accounts.from_subject(subject)
            for pool, comment in comments.items()
            # Pipelines can write beneath `uq`, so nothing there may pass for a record.
            if not names.is_reserved(pool) and (subject := codec.subject(comment)) and names.USER.matches(subject)
        }
        self._pools = grouped((account, pool) for pool, account in self._owners.items())

    @property
    def owners(self) -> dict[str, str]:
        return self._owners

    @property
    def admins(self) -> tuple[str, ...]:
        return tuple(self._cluster.get("admins", ()))

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        policies = self._cluster.get(_GROUP_POLICIES, {})
        layers = self._cluster.get("groups", {})
        return tuple(replace(resolve_group(name, layer), policy=policies.get(name)) for name, layer in layers.items())

    @cached_property
    def kept(self) -> dict[str, str]:
        """Pool -> the offboarded account for which it was kept."""
        found = {}
        for pool in self._unowned:
            with contextlib.suppress(DamagedRecordError):
                if codec.subject(self._comments[pool]) == _KEPT:
                    found[pool] = str(self._payload(pool).get("user"))
        return {pool: accounts.from_subject(name) for pool, name in found.items() if names.USER.matches(name)}

    @property
    def holders(self) -> dict[str, str]:
        """Pool -> account, by a record or by what it left behind."""
        return self.kept | self.owners

    @cached_property
    def _unowned(self) -> tuple[str, ...]:
        return tuple(pool for pool in self._comments if pool not in self.owners and not names.is_reserved(pool))

    @cached_property
    def _damaged_beyond_naming(self) -> tuple[str, ...]:
        """Pools with a line of ours that is too damaged to say whose it is."""
        return tuple(pool for pool in self._unowned if pool not in self.kept and codec.has_line(self._comments[pool]))

    def record(self, account: str) -> Record | None:
        if account not in self._pools:
            self._rule_out_damage(account)
            return None
        if account not in self._records:
            self._records[account] = self._parse(account)
        return self._records[account]

    def labels(self, account: str) -> Labels:
        """An account's labels. For a damaged record, those that can still be read."""
        pool = min(self._pools.get(account, ()), default=None)
        return self._labels(pool) if pool else Labels()

    def origin(self, account: str) -> Origin:
        return Origin(*self.labels(account)[:2])

    def origin_of_pool(self, pool: str) -> Origin:
        """The origin of the account that has this pool, or for which it was kept."""
        return Origin(*self._labels(pool)[:2])

    def locked_on(self, pool: str) -> date | None:
        """The day from which a purge counts, for a pool that was kept."""
        with contextlib.suppress(DamagedRecordError):
            return read_labels(self._payload(pool), Place()).locked_on
        return None

    @property
    def has_cluster_line(self) -> bool:
        return codec.has_line(self._comments.get(POLICY_POOL))

    def created(self, pool: str) -> frozenset[str]:
        """Which of "pool" and "storage" provisioning made. Empty for a damaged line, so that nothing is removed."""
        try:
            made = self._payload(pool).get(_CREATED) if pool in self.owners or pool in self.kept else None
        except DamagedRecordError:
            return frozenset()
        return frozenset(kind for kind in _CREATABLE if isinstance(made, list) and kind in made)

    def _labels(self, pool: str) -> Labels:
        try:
            return read_labels(self._payload(pool), Place())
        except DamagedRecordError:
            left = codec.salvage(self._comments[pool], labels.KEYS)
            found = read_labels(left, Place())
            return found if labels.POLICY in left else found._replace(policy_lost=True)

    def _parse(self, account: str) -> Record:
        pool, *others = sorted(self._pools[account])
        if others:
            raise DamagedRecordError(
                f"{account} has a record on more than one pool: {', '.join([pool, *others])}. "
                "Remove the userquota line from the comments of all but one."
            )
        return _parse_record(account, pool, self._comments[pool], shared_keys.comment_for(self._comments, pool))

    def _payload(self, pool: str) -> dict[str, Any]:
        return _payload_of(pool, self._comments.get(pool))

    @cached_property
    def _cluster(self) -> dict[str, Any]:
        # Since format 3, this line is written before the first record.
        if not self.has_cluster_line and any(codec.is_current(self._comments[pool]) for pool in self.owners):
            raise DamagedRecordError(
                f"Pool {POLICY_POOL} has lost the list of admins and groups, because its comment was replaced. "
                "An administrator repairs that by provisioning every policy again."
            )
        top = Place()
        keys = {
            "admins": listed(names.USER),
            "groups": named(names.GROUP, section(group_keys())),
            _GROUP_POLICIES: named(names.GROUP, names.POLICY),
        }
        try:
            parts = top.read(section(keys), self._payload(POLICY_POOL)) or {}
            top.raise_problems()
        except PolicyError as error:
            raise _damaged("The list of admins and groups", POLICY_POOL, error) from None
        return parts

    def _rule_out_damage(self, account: str) -> None:
        """Fail if damage may hide this account's record. For an admin, who is unlimited without one, any may."""
        for pool in (*self._damaged_beyond_naming, *self._pools_with_remains_of(accounts.to_subject(account))):
            if pool == names.default_pool(account) or account in self.admins:
                raise DamagedRecordError(f"Pool {pool} has a damaged record, which may be that of {account}. {_FIX}")
        for pool, users in self._lost().items():
            if account in users or pool == names.default_pool(account):
                raise lost_record(pool)

    def _pools_with_remains_of(self, subject: str) -> Iterator[str]:
        """Pools with what is left of this subject's line, after it lost its head or was cut within the subject."""
        for pool, comment in self._comments.items():
            if owner := accounts.to_subject(self.owners.get(pool, "")):
                if subject.startswith(owner) and f"{owner} {{" not in comment:
                    yield pool
            elif not names.is_reserved(pool) and f"{subject} {{" in (comment or ""):
                yield pool


@once
def published_in(cluster: Cluster) -> Published:
    """Read the records as they are stored. `quotas_for` adds boosts, and looks for records that were lost."""
    return Published(cluster.comments)


def _payload_of(pool: str, comment: str | None) -> dict[str, Any]:
    try:
        stored = codec.decode(comment)
    except DamagedRecordError as error:
        raise DamagedRecordError(f"Pool {pool}: {error}. {_FIX}") from None
    if stored and pool == POLICY_POOL and stored.subject != _CLUSTER:
        raise DamagedRecordError(f"Pool {pool}: its line is for {stored.subject}, not for the cluster. {_FIX}")
    return stored.payload if stored else {}


@lru_cache(maxsize=4096)  # a gateway reads the same records again and again
def _parse_record(account: str, pool: str, comment: str, shared_comment: str | None) -> Record:
    payload = _payload_of(pool, comment)
    try:
        payload = shared_keys.expanded(payload, shared_comment)
    except DamagedRecordError as error:
        raise DamagedRecordError(f"The record is damaged: {error}. Provision its policy again.") from None
    spec = {key: value for key, value in payload.items() if key not in (_CREATED, *labels.KEYS)}
    top = Place()
    try:
        percent = (top / HEADROOM).read(headroom, spec.pop(HEADROOM, 0)) or 0
        record = parse_record(account, {**spec, "pool": pool})
        found = read_labels(payload, top)
        top.raise_problems()
    except PolicyError as error:
        raise _damaged(f"The record of {account}", pool, error) from None
    labelled = replace(
        record, tier=found.tier, policy=found.policy, expired_after=found.expired_after, locked_on=found.locked_on
    )
    return with_headroom(labelled, percent)


def _damaged(what: str, pool: str, error: PolicyError) -> DamagedRecordError:
    problems = "; ".join(error.problems[:3])
    return DamagedRecordError(f"{what} on pool {pool} is damaged, or from a newer release ({problems}). {_FIX}")
