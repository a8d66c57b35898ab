# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The hold protocol: a lock across machines, with no lock to break after a crash.

A batch writes the claims of its admissions as undecided holds, and only then reads the others' holds and usage. So of
two requests that cannot both fit, at least one sees the other.
"""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from ..._core.amounts import KIB
from ..._core.errors import BadRequestError, QuotaError, UnknownUsageError
from ..access.room import is_nearly_full
from ..api.cluster import Cluster
from ..store import holds as stored
from ..store import pools
from ..store.holds import Hold, Purpose
from .activity import CLOCK_MARGIN
from .admission import Admission
from .own_holds import OwnHolds
from .rivals import Turn
from .rounds import UNDECIDED_SECONDS, Known, Round, read_holds_again

MOST_SWEPT = 8
ALWAYS_ROOM, MOST_ROOM = 48 * KIB, 256 * KIB
# pveproxy may take this long to hand a call on, and a call's hold must last until it has a task.
PROXY_SECONDS = 30
_LONGEST_PAUSE = 2.0
_GROWS_BY = 2  # a batch's line, when its holds come to differ in their states

# Runs a function for each admission, and yields them in groups as they get ready, each group in order of arrival.
Gather = Callable[[Callable[[Admission], None], Sequence[Admission]], Iterable[Sequence[Admission]]]


def pause(rng: random.Random, waits: int) -> float:
    """How long to wait for rivals: longer each time, and never in step with them."""
    return rng.uniform(0.5, 1) * min(0.05 * 2.0 ** min(waits, 10), _LONGEST_PAUSE)


def first_that_fit(admissions: Sequence[Admission]) -> Sequence[Admission]:
    """Take as many admissions as one request to Proxmox can hold, and at least one."""
    line = stored.encode([admission.hold for admission in admissions])
    if len(admissions) > 1 and pools.wire_length(line) * _GROWS_BY > pools.LONGEST_ON_THE_WIRE:
        return first_that_fit(admissions[: len(admissions) // 2])
    return admissions


class Batch:
    """Admissions that have been priced, on their way through one write and one reading."""

    def __init__(
        self, own: OwnHolds, admissions: Sequence[Admission], cluster: Cluster, rng: random.Random, slowest: int = 0
    ) -> None:
        """`cluster` is a new observation. `slowest` is how many seconds a reading may be expected to take."""
        self._own = own
        self._waiting = list(admissions)
        self._cluster = cluster
        self._rng = rng
        self._slowest = slowest
        self._id = f"h{rng.getrandbits(64):016x}"
        self._deadline = 0  # by the cluster's clock: after it, others may take the undecided holds for dead
        self._earlier = [*{id(each.priced_on): each.priced_on.holds for each in admissions}.values()]
        self._over_before = own.known().over
        self.longest_reading = 0

    def run(self, gather: Gather | None = None) -> Iterator[list[Admission]]:
        """Yield the admissions as they leave: with an outcome, or to be priced again. Only a granted one keeps a hold.

        It takes more than one round only while a younger rival's undecided hold is in the way.
        """
        try:
            self._write()
            for waits in range(1, 1000):
                yield from self._round(gather or self._all_together)
                if not self._waiting:
                    return
                self._own.store(self._id)
                self._own.client.sleep(pause(self._rng, waits))
                self._cluster = self._cluster.anew()
        except QuotaError as error:
            for admission in self._waiting:
                admission.fail(error)
        yield self._leave(self._waiting)

    def _all_together(
        self, read: Callable[[Admission], None], admissions: Sequence[Admission]
    ) -> Iterator[Sequence[Admission]]:
        self._own.client.each(read, admissions)
        yield admissions

    def _write(self) -> None:
        cluster = self._cluster
        cluster.permissions.require(stored.PRIVILEGES, "hold room")
        latest = self._waiting[-1].priced_on.cluster.comments
        after = tuple(sorted({hold.batch for seen in self._earlier for hold in seen.live if not hold.granted}))
        self._deadline = cluster.now + max(UNDECIDED_SECONDS - CLOCK_MARGIN, 3 * self._slowest)
        for number, admission in enumerate(self._waiting):
            in_transit = PROXY_SECONDS if admission.question.purpose is Purpose.CALL else 0
            name, expires = f"{self._id}-{number}" if number else self._id, self._deadline + in_transit + CLOCK_MARGIN
            admission.hold = replace(admission.hold, id=name, created=cluster.now, expires=expires, after=after)
        holds = [admission.hold for admission in self._waiting]
        line = stored.encode(holds)
        if pools.wire_length(line) > pools.LONGEST_ON_THE_WIRE:
            raise BadRequestError("A hold for so many different guests is too large to store: split the list")
        if not _has_room(cluster, stored.size_of_all(latest) + len(line)):
            self._own.sweep(hold.batch for hold in self._waiting[-1].priced_on.holds.dead if _long_dead(hold, cluster))
            raise UnknownUsageError("So many requests are under way that no more can be held. Try again in a minute")
        self._own.create(holds, latest)

    def _round(self, gather: Gather) -> Iterator[list[Admission]]:
        # The time comes before the holds: one that looks expired then can no longer be granted, and may be swept.
        cluster = self._cluster.anew(now=self._cluster.now, after=stored.pool_of(self._id))
        known = self._own.known()
        ours = {name for name in known.over if stored.batch_of(name) == self._id}
        holds = read_holds_again(cluster, Known(known.granted, {*self._over_before, *ours}), self._earlier)
        dead = sorted({hold.batch for hold in holds.dead} - {self._id})
        self._own.sweep(self._rng.sample(dead, min(len(dead), MOST_SWEPT)))  # so that rivals delete different ones

        waiting = {admission.hold.id for admission in self._waiting}
        rivals = [hold for hold in holds.live if hold.id not in waiting]
        if len(holds.live) - len(rivals) < len(waiting):  # others cannot see ours
            yield self._leave(self._waiting)
            return
        # A rival that had seen this batch before it wrote its own makes way for it.
        rivals = [hold for hold in rivals if hold.granted or self._id not in hold.after]
        round_ = Round(cluster, replace(holds, live=rivals))
        admitted: list[Hold] = []
        turns: dict[Admission, Turn] = {}
        for ready in gather(lambda admission: admission.read(round_), list(self._waiting)):
            # The next round would have to wait for the slowest account, so whoever stayed for it tries a new batch.
            turns = {admission: Turn.LEAVE for admission in self._waiting if admission in turns}
            turns |= {admission: self._judge(admission, admitted) for admission in ready}
            yield self._settle(turns)

    def _judge(self, admission: Admission, admitted: list[Hold]) -> Turn:
        turn = admission.judge(admitted)
        if turn is Turn.GO:
            admitted.append(replace(admission.hold, granted=True))
        return turn

    def _settle(self, turns: dict[Admission, Turn]) -> list[Admission]:
        """Grant those that may go. Had this run stalled, another may have taken their holds for dead meanwhile."""
        going = [admission for admission, turn in turns.items() if turn is Turn.GO]
        leaving = [admission for admission, turn in turns.items() if turn is Turn.LEAVE]
        if len(leaving) == len(turns):
            return self._leave(leaving)
        if lasting := [each for each in going if each.question.purpose is not Purpose.CALL]:  # beyond this process
            now = self._cluster.anew().now
            for admission in lasting:
                expires = now + (admission.question.hold_seconds or 0)
                admission.hold = replace(admission.hold, granted=True, expires=expires)
                self._own.update(admission.hold)
            self._own.store(self._id)
        now = self._cluster.anew().now
        self.longest_reading = max(self.longest_reading, now - self._cluster.now)
        if now >= self._deadline:
            return self._leave(list(turns))
        for admission in going:
            admission.grant(self._deadline - now)
            self._own.update(admission.hold)
        return self._leave([*going, *leaving])

    def _leave(self, admissions: Sequence[Admission]) -> list[Admission]:
        left = list(admissions)
        for admission in left:
            if not admission.is_granted:
                self._own.withdraw(admission.hold)
        gone = set(left)
        self._waiting = [admission for admission in self._waiting if admission not in gone]
        return left


def _has_room(cluster: Cluster, needed: int) -> bool:
    """Whether all holds together may take this many bytes. Provisioning leaves `ALWAYS_ROOM` free in user.cfg."""
    if needed <= ALWAYS_ROOM:
        return True
    with contextlib.suppress(QuotaError):
        return needed <= MOST_ROOM and not is_nearly_full(cluster)
    return False


def _long_dead(hold: Hold, cluster: Cluster) -> bool:
    """Whether it expired so long ago that even a reading which was not made for sweeping can be trusted."""
    return cluster.now > hold.expires + UNDECIDED_SECONDS
