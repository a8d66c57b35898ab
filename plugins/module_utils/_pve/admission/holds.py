# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Holds as the cluster keeps them: one pool each beneath `uq/holds`, with the hold in its comment."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote

from ..._core.errors import BadRequestError, UnknownUsageError
from ..._policy import accounts
from ..._policy.model import HOLDS_POOL, POLICY_POOL, DamagedRecordError
from ..api import ha
from ..api.client import ApiError, Client
from ..api.cluster import Cluster
from ..store import comments
from .hold_format import Hold, decode, encode

UNDECIDED_SECONDS = 60
# The nodes' clocks may differ by this much, so the owner of an undecided hold gives it up that much before others do.
CLOCK_MARGIN = 30
HOLD_ID = re.compile(r"h[0-9a-f]{16}")  # a pool's id must start with a letter
PRIVILEGES = {f"/pool/{HOLDS_POOL}": ["Pool.Allocate"], f"/pool/{HOLDS_POOL}/*": ["Pool.Allocate", "Pool.Audit"]}
_LONGEST_ON_THE_WIRE = 63_000  # Proxmox 8.1 to 8.3 take a request of 64 KiB


class StoredHolds(NamedTuple):
    live: list[Hold]
    dead: list[Hold]
    damaged: dict[str, str | None]  # pool -> the account, if that can still be told
    open: set[str]  # of the live ones, the ids of those that are granted and have neither expired nor been released
    unconfirmed: dict[str, str]  # of the live ones, those that live only because a node cannot be asked: id -> node

    def creating(self, account: str | None = None) -> set[int]:
        """The VMIDs of the guests that live holds are making: everyone's, or one account's."""
        return {int(vmid) for hold in self.live if account in (None, hold.claim.account) for vmid in hold.claim.created}

    def paid_by(self, owners: Mapping[str, str]) -> StoredHolds:
        """A hold passes with its pool, as when an account is renamed. `owners` gives each pool's account."""

        def passed_on(hold: Hold) -> Hold:
            owner = owners.get(hold.pool or "", hold.claim.account)
            return replace(hold, claim=replace(hold.claim, account=owner))

        return self._replace(live=[*map(passed_on, self.live)])


class Round(NamedTuple):
    """One observation of the cluster, begun in the order that keeps holds safe."""

    cluster: Cluster
    holds: StoredHolds


class Activity(NamedTuple):
    """What Proxmox is doing on a hold's guests."""

    running: bool = False
    unreachable_node: str | None = None  # it cannot be asked, and so may have a task


def begin_round(client: Client, *, holding: bool) -> Round:
    """The time comes before the holds: one that looks expired then can no longer be granted, and may be swept."""
    cluster = Cluster(client)
    if holding:
        _ = cluster.now
    return Round(cluster, read_holds(cluster))


def read_holds(cluster: Cluster) -> StoredHolds:
    """Call it before reading usage: a hold goes only once its guest shows there, so one of the two has it."""
    found = StoredHolds([], [], {}, set(), {})
    for poolid, comment in cluster.comments.items():
        try:
            hold = decode(poolid, comment) if poolid.startswith(f"{HOLDS_POOL}/") else None
        except DamagedRecordError:
            subject = comments.subject(comment)
            found.damaged[poolid] = subject and accounts.from_subject(subject)
            continue
        if hold is None:
            continue
        in_time = cluster.now < hold.expires
        work = activity_on(cluster, hold) if hold.granted and not in_time else Activity()
        (found.live if in_time or any(work) else found.dead).append(hold)
        if in_time and hold.granted:
            found.open.add(hold.id)
        if work.unreachable_node:
            found.unconfirmed[hold.id] = work.unreachable_node
    return found


def activity_on(cluster: Cluster, hold: Hold, vmids: Collection[int] | None = None) -> Activity:
    """A guest's `lock` can outlive its task, so only a task is proof."""
    wanted = set(hold.vmids if vmids is None else vmids)
    unreachable = None
    for node in hold.nodes if wanted or hold.jobs else ():
        try:
            # A job that is older than the hold, such as the nightly backup, cannot be the one that it is for.
            job = hold.jobs and cluster.runs_job(node, begun_since=hold.created - CLOCK_MARGIN)
            if job or wanted & cluster.busy(node):
                return Activity(running=True)
        except ApiError as error:
            if "hostname lookup" not in error.reason:  # Proxmox's word for a node that has left the cluster
                unreachable = node
    try:
        if any(ha.has_work_on(cluster, vmid, hold.created) for vmid in hold.ha if vmid in wanted):
            return Activity(running=True)
    except ApiError:
        if not unreachable:
            raise
    return Activity(unreachable_node=unreachable)


def fetch(client: Client, hold_id: str) -> Hold | None:
    poolid = f"{HOLDS_POOL}/{hold_id}"
    try:
        rows = client.rows("/pools", "poolid", poolid=poolid)
    except ApiError as error:
        if error.missing:
            return None
        raise
    return decode(poolid, rows[0].get("comment") or "") if rows else None


def create(cluster: Cluster, hold: Hold) -> None:
    """It can be sent twice, since no one else has its id."""
    line = encode(hold)
    if len(quote(line, safe="")) > _LONGEST_ON_THE_WIRE:
        raise BadRequestError(f"A hold for these {len(hold.claim.guests)} guests is too large to store: split the list")
    missing = {parent: "" for parent in (POLICY_POOL, HOLDS_POOL) if parent not in cluster.comments}
    for poolid, comment in {**missing, hold.poolid: line}.items():
        try:
            cluster.client.write("POST", "/pools", {"poolid": poolid, "comment": comment}, repeatable=True)
        except ApiError as error:
            if error.status == 403 and poolid in missing:
                message = f"Pool {poolid} does not exist yet: provision the cluster first ({error})"
                raise UnknownUsageError(message) from error
            if not error.duplicate:
                raise


def rewrite(client: Client, hold: Hold) -> None:
    """One that has been swept stays gone."""
    _write_if_exists(client, "PUT", {"poolid": hold.poolid, "comment": encode(hold)})


def delete(client: Client, hold: Hold) -> None:
    _write_if_exists(client, "DELETE", {"poolid": hold.poolid})


def sweep(client: Client, dead: list[Hold]) -> None:
    """Tidying only: a dead hold counts for nothing, whether or not it can be removed."""
    with contextlib.suppress(ApiError):
        for hold in dead:
            delete(client, hold)


def _write_if_exists(client: Client, method: str, params: Mapping[str, str]) -> None:
    try:
        client.write(method, "/pools", params, repeatable=True)
    except ApiError as error:
        if not error.missing:
            raise
