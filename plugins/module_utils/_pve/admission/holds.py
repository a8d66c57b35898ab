# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One reading of the holds: which of them count, and which are dead."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._policy.model import HOLDS_POOL, DamagedRecordError
from ..api.client import Client
from ..api.cluster import Cluster
from ..store import holds as stored
from ..store import pools
from ..store.holds import Hold, Purpose
from ..store.quotas import quotas_for
from .activity import Activity, activity_on

UNDECIDED_SECONDS = 60


@dataclass(frozen=True)
class StoredHolds:
    live: list[Hold] = field(default_factory=list)
    dead: list[Hold] = field(default_factory=list)  # those of batches that have no live hold, and so can be deleted
    done: set[str] = field(default_factory=set)  # the ids of those whose work has ended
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


def begin_round(client: Client, *, holding: bool) -> Round:
    cluster = Cluster(client)
    if holding:
        _ = cluster.now
    return Round(cluster, read_holds(cluster))


def read_holds(cluster: Cluster, known: Known = Known(), *, count_done: bool = False) -> StoredHolds:  # noqa: B008
    """Call it before reading usage: a hold goes only once its guest shows there, so one of the two has it.

    With `count_done`, a hold whose work has ended counts unless it is known to be over. Its guest may not show yet on
    the node that lists usage.
    """
    found = StoredHolds()
    for holds in _batches(cluster, found):
        before = len(found.live)
        for hold in holds:
            if hold.id in known.over or (hold.done and not count_done):
                found.done.add(hold.id)
            else:
                _add_if_live(cluster, replace(hold, granted=True) if hold.id in known.granted else hold, found)
        if len(found.live) == before:
            found.dead.extend(hold for hold in holds if hold.id not in found.done)
    return found


def _batches(cluster: Cluster, found: StoredHolds) -> Iterator[list[Hold]]:
    for batch, comment in pools.beneath(cluster.comments, HOLDS_POOL).items():
        try:
            holds = stored.decode(batch, comment)
        except DamagedRecordError:
            found.damaged[stored.pool_of(batch)] = stored.account_of_damaged(comment)
        else:
            yield [_passed_on(hold, quotas_for(cluster, None).owners) for hold in holds]


def _passed_on(hold: Hold, owners: Mapping[str, str]) -> Hold:
    """A hold passes with its pool, as when an account is renamed."""
    owner = owners.get(hold.pool or "", hold.claim.account)
    return hold if owner == hold.claim.account else replace(hold, claim=replace(hold.claim, account=owner))


def _add_if_live(cluster: Cluster, hold: Hold, found: StoredHolds) -> None:
    """A call is sent on before its hold is marked, so one that outlives its time by a task was granted."""
    in_time = cluster.now < hold.expires
    may_have_begun = not hold.done and (hold.granted or hold.purpose is Purpose.CALL)
    work = activity_on(cluster, hold) if may_have_begun and not in_time else Activity()
    if in_time or hold.done or any(work):
        found.live.append(hold if in_time or hold.granted else replace(hold, granted=True))
    if hold.done or not in_time:
        found.overdue.add(hold.id)
    if work.unreachable_node:
        found.unconfirmed[hold.id] = work.unreachable_node
