# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is kept beneath `uq/leases`: the ledger, which only `reclaim` writes, and decisions about single leases.

Each write rewrites all of `user.cfg`, and that has room for 1 MiB. So the ledger packs hundreds of entries into one
pool, and a decision has a pool of its own only until `reclaim` has moved it there.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar

from ..._core.grouping import grouped
from ..._policy.model import POLICY_POOL, DamagedRecordError
from ..api.client import Client
from ..api.cluster import Cluster
from ..api.observation import once
from . import comments, pools

LEASES_POOL = f"{POLICY_POOL}/leases"
PAGE_ENTRIES = 800  # none is longer than 40 characters, so a page fits one request
RENEWED, ENDED, DAMAGED = "renewed", "ended", "damaged"

_PAGE = re.compile(rf"{LEASES_POOL}/page-[0-9]{{1,6}}")
_DECISION = re.compile(rf"{LEASES_POOL}/v([1-9][0-9]{{2,8}})-\w+")
_ENTRY = re.compile(r"([a-z])([0-9a-f]+)((?:\.[0-9a-f]+){2,3})?")

_T = TypeVar("_T")


def digest(*parts: object, length: int = 10) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:length]


def owner_tag(account: str) -> int:
    """What stands for an account in an entry, so that a guest's next owner inherits nothing."""
    return int(digest(account, length=6), 16)


class Marks(NamedTuple):
    """What has happened to a guest's lease. Times are in seconds since 1970, and 0 is never."""

    owner: int
    renewed: int = 0
    promised: int = 0  # the end that its warning named


class Ended(NamedTuple):
    """A lease that has ended, for as long as its people have not been told."""

    owner: int
    at: int


class Locked(NamedTuple):
    """A locked account whose guests were stopped."""

    at: int
    unfinished: int = 0  # how many could not be


class Ledger:
    """What `reclaim` remembers between runs. Change the attributes, then `save`.

    A lost entry can only repeat a notice, or put off a shutdown.
    """

    def __init__(self, stored: Mapping[str, str]) -> None:
        self.marks: dict[int, Marks] = {}  # by VMID
        self.ended: dict[int, Ended] = {}
        self.locked: dict[str, Locked] = {}  # by a digest of the account and its last day
        self.sent: set[str] = set()  # digests of notices
        self._stored = dict(stored)
        self._pages: dict[str, list[str]] = {}  # each page's keys
        for pool in filter(_PAGE.fullmatch, stored):
            self._pages[pool] = _read_line(pool, stored[pool], "leases", self._add_page) or []
        self.damaged = [pool for pool, keys in self._pages.items() if not keys]

    def _add_page(self, payload: dict[str, Any]) -> list[str]:
        return [self._add(entry) for entry in payload["entries"].split()]

    def _add(self, entry: str) -> str:
        """Take in one entry, and return its key."""
        if not (match := _ENTRY.fullmatch(entry)):
            raise ValueError(entry)
        kind, name, figures = match[1], match[2], [int(each, 16) for each in (match[3] or "").split(".")[1:]]
        if kind == "g":
            self.marks[int(name)] = Marks(*figures)
        elif kind == "e":
            self.ended[int(name)] = Ended(*figures)
        elif kind == "l":
            self.locked[name] = Locked(*figures)
        elif kind == "n":
            self.sent.add(name)
        else:
            raise ValueError(entry)
        return kind + name

    def changes(self) -> dict[str, str | None]:
        """The lines that `save` would write, and None for each page that it would delete."""
        entries: dict[str, tuple[int, ...]] = {
            **{f"g{vmid}": marks for vmid, marks in self.marks.items()},
            **{f"e{vmid}": ended for vmid, ended in self.ended.items()},
            **{f"l{name}": locked for name, locked in self.locked.items()},
            **{f"n{name}": () for name in sorted(self.sent)},
        }
        self._place(entries.keys())
        texts = {
            pool: " ".join(".".join([key, *(f"{figure:x}" for figure in entries[key])]) for key in keys)
            for pool, keys in self._pages.items()
        }
        lines = {pool: comments.encode("leases", {"entries": text}) if text else None for pool, text in texts.items()}
        return {pool: line for pool, line in lines.items() if line != self._stored.get(pool)}

    def _place(self, wanted: Collection[str]) -> None:
        """Give each new entry a page. None ever moves, as a run can be killed between two pages."""
        self._pages = {pool: [key for key in keys if key in wanted] for pool, keys in self._pages.items()}
        placed = {key for keys in self._pages.values() for key in keys}
        new, number = [key for key in wanted if key not in placed], 0
        while new:
            number += 1
            keys = self._pages.setdefault(f"{LEASES_POOL}/page-{number}", [])
            room = max(0, PAGE_ENTRIES - len(keys))
            keys += new[:room]
            del new[:room]

    def save(self, client: Client) -> None:
        for pool, line in self.changes().items():
            if line is None:
                pools.delete(client, pool)
                del self._stored[pool]
            else:
                if pool in self._stored or not pools.create(client, pool, line, existing=self._stored):
                    pools.write_comment(client, pool, line)
                self._stored[pool] = line


class LeaseDecision(NamedTuple):
    """That a lease was renewed or is ended. It is never rewritten.

    Once a guest is warned, a renewal and the shutdown want the same pool id, which only one of them can create.
    """

    poolid: str
    vmid: int
    kind: str
    owner: int = 0
    at: int = 0


def decide(cluster: Cluster, vmid: int, marks: Marks, kind: str, at: int) -> LeaseDecision | None:
    """Store a decision about the lease with these marks. Returns the one that won, or None if that has gone again."""
    poolid = f"{LEASES_POOL}/v{vmid}-{marks.promised or f'at{at}'}"
    line = comments.encode("lease", {"kind": kind, "owner": marks.owner, "at": at})
    if pools.create(cluster.client, poolid, line, existing=cluster.comments):
        return LeaseDecision(poolid, vmid, kind, marks.owner, at)
    comment = pools.fetch(cluster.client, poolid)
    return None if comment is None else _decision(poolid, vmid, comment)


def forget(client: Client, decision: LeaseDecision) -> None:
    pools.delete(client, decision.poolid)


@once
def read_ledger(cluster: Cluster) -> Ledger:
    """Read the ledger once for an observation. All share it, so it must not be changed."""
    return Ledger(cluster.comments)


@once
def read_decisions(cluster: Cluster) -> Mapping[int, list[LeaseDecision]]:
    """Read the decisions that are not in the ledger yet, by VMID."""
    matches = filter(None, map(_DECISION.fullmatch, cluster.comments))
    decisions = (_decision(match[0], int(match[1]), cluster.comments[match[0]]) for match in matches)
    return grouped((each.vmid, each) for each in decisions)


def _decision(poolid: str, vmid: int, comment: str) -> LeaseDecision:
    def parse(payload: dict[str, Any]) -> LeaseDecision:
        kind = {RENEWED: RENEWED, ENDED: ENDED}[payload["kind"]]
        return LeaseDecision(poolid, vmid, kind, int(payload["owner"]), int(payload["at"]))

    return _read_line(poolid, comment, "lease", parse) or LeaseDecision(poolid, vmid, DAMAGED)


def _read_line(pool: str, comment: str, subject: str, parse: Callable[[dict[str, Any]], _T]) -> _T | None:
    """Parse a pool's line. None if it is damaged, but one from a newer release is an error."""
    try:
        return comments.read(comment, subject, parse)
    except DamagedRecordError as error:
        if comments.is_newer(comment):
            raise DamagedRecordError(f"Pool {pool}: {error}") from None
        return None
