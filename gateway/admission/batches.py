# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Admitting many calls at once: they share each reading of the cluster, and each write to `user.cfg`.

Calls that arrive during a reading or a batch wait for the next, which takes them all. A lone call waits for nobody.
"""

from __future__ import annotations

import asyncio
import contextlib
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import count
from typing import NamedTuple

from ...plugins.module_utils._pve.admission.admission import Admission
from ...plugins.module_utils._pve.admission.batch import Batch, first_that_fit, pause
from ...plugins.module_utils._pve.admission.holds import Round, read_holds
from ...plugins.module_utils._pve.admission.own_holds import OwnHolds
from ...plugins.module_utils._pve.api.client import Client
from ...plugins.module_utils._pve.api.cluster import Cluster
from .releases import Releases
from .workers import THREADS

# While calls overlap, the token's privileges and the storages' definitions are read this often.
REMEMBER_SECONDS = 5
# Calls that are ready wait this long for the next one of their batch, before they go on without it.
STRAGGLER_SECONDS = 0.3
MOST_CALLS = 1000
LONGEST_QUEUE_SECONDS = 10


class _Waiting(NamedTuple):
    admission: Admission
    budgets: frozenset[str]
    still_wanted: Callable[[], bool]
    left: asyncio.Future[None]
    since: float


class Batches:
    def __init__(self, client: Client) -> None:
        self.rng = random.SystemRandom()
        self._client = client
        self._own = OwnHolds(client)
        self.releases = Releases(self._own)
        self._threads = ThreadPoolExecutor(THREADS)
        self._calls = 0
        self._observed: tuple[float, Cluster] | None = None
        self._reading: asyncio.Future[Round] | None = None
        self._next_reading: asyncio.Future[Round] | None = None
        self._queue: list[_Waiting] = []
        self._busy: Counter[str] = Counter()  # the budgets that batches are reading
        self._starter: asyncio.Task[None] | None = None

    async def close(self) -> None:
        await self.releases.close()
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)

    @property
    def overloaded(self) -> bool:
        """Whether one more call could not be answered in time. Those that wait for a slow budget do not count."""
        first = next((each for each in self._queue if each.budgets.isdisjoint(self._busy)), None)
        return self._calls >= MOST_CALLS or bool(first and time.monotonic() > first.since + LONGEST_QUEUE_SECONDS)

    @contextlib.contextmanager
    def call(self) -> Iterator[None]:
        """Around all that one call does here."""
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            if not self._calls:
                self._observed = None

    async def reading(self) -> Round:
        """One that begins after now, so that it has whatever the caller has done so far."""
        if self._next_reading is None:
            self._next_reading = asyncio.ensure_future(self._read_next())
            self._next_reading.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(self._next_reading)

    async def decide(
        self,
        admission: Admission,
        seen: Round,
        in_thread: Callable[[Callable[[], bool]], Awaitable[bool]],
        still_wanted: Callable[[], bool],
    ) -> None:
        """Go on until it has an outcome, or is no longer wanted. If it is cancelled, it leaves nothing held."""
        for waits in count(1):
            if await in_thread(partial(admission.propose, seen)):
                await self._join_a_batch(admission, still_wanted)
            if admission.outcome or not still_wanted():
                return
            await asyncio.sleep(pause(self.rng, waits))
            seen = await self.reading()

    async def _read_next(self) -> Round:
        if self._reading:
            await asyncio.wait([self._reading])
        self._reading, self._next_reading = self._next_reading, None
        return await asyncio.to_thread(self._read)

    def _read(self) -> Round:
        since, earlier = self._observed or (0, None)
        if earlier and time.monotonic() < since + REMEMBER_SECONDS:
            cluster = earlier.anew()
        else:
            since, cluster = time.monotonic(), Cluster(self._client)
        round_ = Round(cluster, read_holds(cluster, self._own.known()))
        self._observed = (since, cluster) if self._calls else None
        return round_

    async def _join_a_batch(self, admission: Admission, still_wanted: Callable[[], bool]) -> None:
        left = asyncio.get_running_loop().create_future()
        waiting = _Waiting(admission, admission.budgets, still_wanted, left, time.monotonic())
        self._queue.append(waiting)
        self._wake()
        try:
            await waiting.left
        except asyncio.CancelledError:
            if not waiting.left.cancelled():
                self.releases.withdraw([admission.hold])
            raise

    def _wake(self) -> None:
        if self._starter is None or self._starter.done():
            self._starter = asyncio.create_task(self._start_batches())

    async def _start_batches(self) -> None:
        """A call whose budget is still being read stays behind: a second reading would only slow the first."""
        while ready := self._ready():
            fitting = await asyncio.to_thread(first_that_fit, [each.admission for each in ready])
            batch = {each.admission: each for each in ready[: len(fitting)]}
            self._queue = [each for each in self._queue if each.admission not in batch]
            self._busy.update(budget for each in batch.values() for budget in each.budgets)
            judged = asyncio.Event()
            self._threads.submit(self._run, fitting, asyncio.get_running_loop(), partial(self._deliver, batch, judged))
            await judged.wait()

    def _ready(self) -> list[_Waiting]:
        for each in self._queue:
            if not each.left.done() and not each.still_wanted():
                each.left.set_result(None)
        self._queue = [each for each in self._queue if not each.left.done()]
        return [each for each in self._queue if each.budgets.isdisjoint(self._busy)]

    def _run(
        self, admissions: Sequence[Admission], loop: asyncio.AbstractEventLoop, deliver: Callable[..., object]
    ) -> None:
        try:
            batch = Batch(self._own, admissions, admissions[-1].priced_on.cluster.anew(), self.rng)
            for left in batch.run(_side_by_side):
                loop.call_soon_threadsafe(deliver, left)
        except Exception as error:  # every waiter is answered, whatever happens
            loop.call_soon_threadsafe(deliver, admissions, error)

    def _deliver(
        self,
        batch: dict[Admission, _Waiting],
        judged: asyncio.Event,
        left: Sequence[Admission],
        error: Exception | None = None,
    ) -> None:
        for each in (batch.pop(admission) for admission in left if admission in batch):
            self._busy -= Counter(each.budgets)
            if each.left.done() or error or not each.admission.is_granted:
                self.releases.withdraw([each.admission.hold])
            if not each.left.done():
                each.left.set_exception(error) if error else each.left.set_result(None)
        judged.set()
        self._wake()


def _side_by_side(read: Callable[[Admission], None], admissions: Sequence[Admission]) -> Iterator[list[Admission]]:
    """Each account is read in a thread of its own, so that a slow one delays no other."""
    by_account: dict[str, list[Admission]] = {}
    for admission in admissions:
        by_account.setdefault(admission.question.account, []).append(admission)
    with ThreadPoolExecutor(THREADS) as threads:
        reads = {threads.submit(list, map(read, theirs)): account for account, theirs in by_account.items()}
        pending, ready = set(reads), set[str]()
        while pending:
            done, pending = wait(pending, STRAGGLER_SECONDS)
            ready.update(reads[future] for future in done if future.result())
            if not (done and pending):
                yield [admission for admission in admissions if admission.question.account in ready]
                ready.clear()
