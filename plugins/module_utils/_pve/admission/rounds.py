# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A round is one reading of the cluster. It begins with the stored holds: which of them count, and which are dead."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._policy.model import HOLDS_POOL, DamagedRecordError
from ..api.client import Client
from ..api.cluster import Cluster
from ..store import holds as stored
from ..store import pools
from ..store.holds import Hold, Purpose
from ..store.quotas import quotas_for
from .activity import Activity, activity_on, silent_node

UNDECIDED_SECONDS = 60


@dataclass(frozen=True)
class StoredHolds:
    live: list[Hold] = field(default_factory=list)
    dead: list[Hold] = field(default_factory=list)  # those of batches that have no live hold, and so can be deleted
    ended: list[Hold] = field(default_factory=list)  # all that do not count, as they are stored
    damaged: dict[str, str | None] = field(default_factory=dict)  # pool -> the account, if that can still be told
    overdue: set[str] = field(default_factory=set)  # the ids of live ones that have expired or were released
    unconfirmed: dict[str, str] = field(default_factory=dict)  # id -> the node that cannot say whether it has ended

    def creating(self, account: str | None = None) -> set[int]:
        """The VMIDs of the guests that live holds are making: everyone's, or one account's."""
        return {int(vmid) for hold in self.live if account in (None, hold.claim.account) for vmid in hold.claim.created}


class Round(NamedTuple):
    """One observation of the cluster, begun in the order that keeps holds safe."""

    cluster: Cluster
    holds: StoredHolds


class Known(NamedTuple):
    """What a reader knows about holds beyond what is stored, by their ids."""

    granted: Collection[str] = ()
    over: Collection[str] = ()  # withdrawn, or done


def begin_round(client: Client, *, holding: bool, hurried: bool = False) -> Round:
    """Begin a round. If a hold is to be written, the time is read first, to measure how long the round takes."""
    cluster = Cluster(client)
    if holding:
        _ = cluster.now
    return Round(cluster, read_holds(cluster, hurried=hurried))


def read_holds(cluster: Cluster, known: Known | None = None, *, hurried: bool = False) -> StoredHolds:
    """Read the holds. Do so before usage: a hold goes only once its guest shows there, so one of the two has it.

    If `hurried`, a node that is slow to list its tasks counts as one that cannot be asked.
    """

    def activity(hold: Hold) -> Activity:
        if hold.done:
            return Activity()
        silent = silent_node(cluster, hold.nodes) if hurried else None
        return Activity(unreachable_node=silent) if silent else activity_on(cluster, hold)

    return _read(cluster, known or Known(), activity)


def read_holds_again(cluster: Cluster, known: Known, earlier: Collection[StoredHolds]) -> StoredHolds:
    """Read the holds where the list of guests comes with them, and so may be older than the end of a task.

    Work counts as ended only if one of the `earlier` readings found that, before this reading's own hold was written.
    """
    ended = {(hold.id, hold.expires, hold.granted, hold.done) for seen in earlier for hold in seen.ended}
    unconfirmed = {name: node for seen in earlier for name, node in seen.unconfirmed.items()}

    def activity(hold: Hold) -> Activity:
        return Activity((hold.id, hold.expires, hold.granted, hold.done) not in ended, unconfirmed.get(hold.id))

    return _read(cluster, known, activity)


def _read(cluster: Cluster, known: Known, activity: Callable[[Hold], Activity]) -> StoredHolds:
    found = StoredHolds()
    for holds in _batches(cluster, found):
        live_before = len(found.live)
        for hold in holds:
            if hold.id in known.over:
                found.ended.append(hold)
            elif not hold.done and cluster.now < hold.expires:
                found.live.append(replace(hold, granted=True) if hold.id in known.granted else hold)
            # A call is sent on before its hold is marked, so one that outlives its time by a task was granted.
            elif (hold.granted or hold.purpose is Purpose.CALL) and any(work := activity(hold)):
                found.live.append(replace(hold, granted=True))
                found.overdue.add(hold.id)
                found.unconfirmed.update({hold.id: work.unreachable_node} if work.unreachable_node else {})
            else:
                found.ended.append(hold)
        if len(found.live) == live_before:
            found.dead.extend(hold for hold in holds if not hold.done and hold.id not in known.over)
    return found


def _batches(cluster: Cluster, found: StoredHolds) -> Iterator[list[Hold]]:
    for batch, comment in pools.beneath(cluster.comments, HOLDS_POOL).items():
        try:
            holds = stored.decode(batch, comment)
        except DamagedRecordError:
            found.damaged[stored.pool_of(batch)] = stored.account_of_damaged(comment)
        else:
            yield [_with_present_owner(hold, quotas_for(cluster, None).owners) for hold in holds]


def _with_present_owner(hold: Hold, owners: Mapping[str, str]) -> Hold:
    """Give a hold to whoever has its pool now, as when an account is renamed."""
    owner = owners.get(hold.pool or "", hold.claim.account)
    return hold if owner == hold.claim.account else replace(hold, claim=replace(hold.claim, account=owner))
