# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Holds as the cluster keeps them: one pool each beneath `uq/holds`, with the hold in its comment."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._core.dimensions import DIMENSIONS
from ..._core.errors import QuotaError
from ..._core.holds import Claim
from ..._core.meters import Meter
from ..._core.scopes import Scope
from ..._policy import comments
from ..._policy.model import HOLDS_POOL, POLICY_POOL, DamagedRecordError
from ..api.client import ApiError, Client
from ..api.cluster import Cluster

UNDECIDED_SECONDS = 60
HOLD_ID = re.compile(r"h[0-9a-f]{16}")  # a pool's id must start with a letter
PRIVILEGES = {f"/pool/{HOLDS_POOL}": ["Pool.Allocate"], f"/pool/{HOLDS_POOL}/*": ["Pool.Allocate", "Pool.Audit"]}


@dataclass(frozen=True)
class Hold:
    id: str
    claim: Claim
    created: int
    expires: int
    granted: bool = False
    pool: str | None = None  # where the guest must land
    vmids: tuple[int, ...] = ()  # a task on one of these guests, on one of these nodes, keeps it alive
    nodes: tuple[str, ...] = ()
    jobs: bool = False  # so does a backup job over several guests

    @property
    def poolid(self) -> str:
        return f"{HOLDS_POOL}/{self.id}"

    @property
    def seniority(self) -> tuple[int, str]:
        return self.created, self.id

    def comment(self) -> str:
        amounts: dict[str, dict[str, int]] = {}
        for meter, amount in self.claim.amounts.items():
            amounts.setdefault(str(meter.scope), {})[meter.name] = amount
        facts = {
            name: getattr(self, name) for name in ("created", "expires", "granted", "pool", "vmids", "nodes", "jobs")
        }
        return comments.encode(self.claim.user, {**facts, "guest": self.claim.guest, "amounts": amounts})

    @classmethod
    def parse(cls, name: str, user: str, stored: Mapping[str, Any]) -> Hold:
        known = {dimension.name: dimension for dimension in DIMENSIONS}
        try:
            amounts = {
                Meter(known[dimension], item, Scope.parse(scope)): max(int(amount), 0)
                for scope, figures in stored["amounts"].items()
                for meter, amount in figures.items()
                for dimension, _dot, item in [meter.partition(".")]
                if dimension in known  # one from a newer release limits nothing here
            }
            return cls(
                name,
                Claim(user, amounts, stored["guest"] and str(int(stored["guest"]))),
                created=int(stored["created"]),
                expires=int(stored["expires"]),
                granted=bool(stored["granted"]),
                pool=stored["pool"],
                vmids=tuple(map(int, stored["vmids"])),
                nodes=tuple(map(str, stored["nodes"])),
                jobs=bool(stored["jobs"]),
            )
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise DamagedRecordError(f"The hold {name} is damaged") from error

    def at_work(self, cluster: Cluster) -> bool:
        """A guest's `lock` can outlive its task, so only a task is proof. A node that cannot say may have one."""
        wanted = {*self.vmids, *([None] if self.jobs else [])}
        try:
            return bool(wanted) and any(wanted & cluster.busy(node) for node in self.nodes)
        except ApiError as error:
            return "hostname lookup" not in error.reason  # Proxmox's word for a node that has left the cluster


class Survey(NamedTuple):
    live: list[Hold]
    dead: list[Hold]
    damaged: dict[str, str | None]  # pool -> whose it is, if that can still be told

    def making(self, user: str | None = None) -> set[int]:
        """The VMIDs that live holds claim: everyone's, or one user's."""
        return {int(hold.claim.guest) for hold in self.live if hold.claim.guest and user in (None, hold.claim.user)}


def read_hold(poolid: str, comment: str) -> Hold | None:
    stored = comments.decode(comment)
    return stored and Hold.parse(poolid.removeprefix(f"{HOLDS_POOL}/"), stored.subject, stored.payload)


def survey(cluster: Cluster) -> Survey:
    """Call it before reading usage: a hold goes only once its guest shows there, so one of the two has it."""
    found = Survey([], [], {})
    for poolid, comment in cluster.comments.items():
        try:
            hold = read_hold(poolid, comment) if poolid.startswith(f"{HOLDS_POOL}/") else None
        except DamagedRecordError:
            found.damaged[poolid] = comments.subject(comment)
            continue
        if hold:
            alive = cluster.now < hold.expires or (hold.granted and hold.at_work(cluster))
            (found.live if alive else found.dead).append(hold)
    return found


def fetch(client: Client, hold_id: str) -> Hold | None:
    poolid = f"{HOLDS_POOL}/{hold_id}"
    try:
        rows = client.rows("/pools", "poolid", poolid=poolid)
    except ApiError as error:
        if error.missing:
            return None
        raise
    return read_hold(poolid, rows[0].get("comment") or "") if rows else None


def create(cluster: Cluster, hold: Hold) -> None:
    """It can be sent twice, since no one else has its id."""
    missing = {parent: "" for parent in (POLICY_POOL, HOLDS_POOL) if parent not in cluster.comments}
    for poolid, comment in {**missing, hold.poolid: hold.comment()}.items():
        try:
            cluster.client.write("POST", "/pools", {"poolid": poolid, "comment": comment}, repeatable=True)
        except ApiError as error:
            if error.status == 403 and poolid in missing:
                raise QuotaError(f"Pool {poolid} does not exist yet: provision the cluster first ({error})") from error
            if not error.duplicate:
                raise


def rewrite(client: Client, hold: Hold) -> None:
    """One that has been swept stays gone."""
    _unless_gone(client, "PUT", {"poolid": hold.poolid, "comment": hold.comment()})


def delete(client: Client, hold: Hold) -> None:
    _unless_gone(client, "DELETE", {"poolid": hold.poolid})


def sweep(client: Client, dead: list[Hold]) -> None:
    """Tidying only: a dead hold counts for nothing, whether or not it can be removed."""
    with contextlib.suppress(ApiError):
        for hold in dead:
            delete(client, hold)


def _unless_gone(client: Client, method: str, params: Mapping[str, str]) -> None:
    try:
        client.write(method, "/pools", params, repeatable=True)
    except ApiError as error:
        if not error.missing:
            raise
