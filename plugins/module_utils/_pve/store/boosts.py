# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Boosts that managers and admins give. Each is a pool, `uq/by-<person>/<id>`, written with that person's credential.

Only its parent says who gave one. One that cannot be read adds nothing, and stops nothing: its author could
otherwise stop every admission.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from ..._policy import accounts
from ..._policy.given_boosts import GivenBoost
from ..._policy.keys import read_boost
from ..._policy.model import POLICY_POOL, DamagedRecordError, PolicyError, Record
from ..._policy.places import Place
from ..._policy.records import Layer, resolve_boost
from ..api.cluster import Cluster
from ..api.observation import once
from . import comments

PREFIX = f"{POLICY_POOL}/by-"
_SUBJECT = "boost"


class StoredBoost(NamedTuple):
    author: str
    id: str
    account: str
    keys: Layer  # those of a boost in a policy

    @property
    def poolid(self) -> str:
        return f"{parent_of(self.author)}/{self.id}"

    @property
    def line(self) -> str:
        return comments.encode(_SUBJECT, {"account": accounts.to_subject(self.account), **self.keys})

    def ended(self, today: date) -> bool:
        return date.fromisoformat(self.keys["until"]) < today

    def given(self, pool: str) -> GivenBoost:
        """Resolve its keys. `pool` is the account's, after which its private storage is named."""
        return GivenBoost(**vars(resolve_boost(self.keys, pool)), author=self.author, id=self.id)


def parent_of(person: str) -> str:
    """Name a person's pool: `uq/by-ann__ldap`. `_` and any other character that an id cannot have become `_XX`."""
    escaped = re.sub("[_~]", lambda found: f"%{ord(found[0]):X}", quote(person, safe=""))
    return PREFIX + escaped.replace("%40", "__").replace("%", "_")


def author_of(pool: str) -> str | None:
    """Whose parent a pool is, or lies beneath."""
    parent = "/".join(pool.split("/")[:2])
    person = unquote(parent.removeprefix(PREFIX).replace("__", "%40").replace("_", "%"))
    return person if parent_of(person) == parent else None


def decode(stored: Mapping[str, str]) -> list[StoredBoost]:
    """Parse the intact boosts in the comments of all pools. The oldest come first, as ids begin with the time."""
    found = (_decode(pool, stored[pool]) for pool in beneath_parents(stored))
    return sorted(filter(None, found), key=lambda boost: (boost.id, boost.author))


def beneath_parents(stored: Mapping[str, str]) -> Iterator[str]:
    return (pool for pool in stored if pool.startswith(PREFIX) and pool.count("/") == 2)


def _decode(pool: str, comment: str) -> StoredBoost | None:
    def parse(payload: dict[str, Any]) -> StoredBoost | None:
        account, top = accounts.from_subject(payload.pop("account")), Place()
        keys, author = top.read(read_boost, payload), author_of(pool)
        return StoredBoost(author, pool.rpartition("/")[2], account, keys) if keys and author else None

    with suppress(DamagedRecordError, PolicyError):
        return comments.read(comment, _SUBJECT, parse)
    return None


def given_to(cluster: Cluster, record: Record) -> list[GivenBoost]:
    """List an account's stored boosts, whether or not they count."""
    return [boost.given(record.pool) for boost in _of_account(cluster, record.account)]


@once
def _of_account(cluster: Cluster, account: str) -> Sequence[StoredBoost]:
    named = _by_subject(cluster).get(accounts.to_subject(account), {})
    return [boost for boost in decode(named) if boost.account == account]


@once
def _by_subject(cluster: Cluster) -> Mapping[str | None, Mapping[str, str]]:
    """The comments, by the account that each seems to name. An admission then parses only those that it needs."""
    found: dict[str | None, dict[str, str]] = defaultdict(dict)
    for pool in beneath_parents(cluster.comments):
        found[comments.salvage(cluster.comments[pool], ["account"]).get("account")][pool] = cluster.comments[pool]
    return found


def spent(stored: Mapping[str, str], today: date) -> list[str]:
    """The pools of boosts that have ended or are damaged. One from a newer release is left to that."""
    lasting = {boost.poolid for boost in decode(stored) if not boost.ended(today)}
    return [pool for pool in beneath_parents(stored) if pool not in lasting and not comments.is_newer(stored[pool])]
