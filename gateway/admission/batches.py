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
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial
from itertools import count
from typing import NamedTuple

from ...plugins.module_utils._core.grouping import grouped
from ...plugins.module_utils._pve.admission.admission import Admission
from ...plugins.module_utils._pve.admission.batch import Batch, first_that_fit, pause
from ...plugins.module_utils._pve.admission.own_holds import OwnHolds
from ...plugins.module_utils._pve.admission.rounds import Round, read_holds
from ...plugins.module_utils._pve.api.client import Client
from ...plugins.module_utils._pve.api.cluster import Cluster
from .releases import Releases
from .workers import THREADS

# While calls overlap, the token's privileges and the storages' definitions are read this often.
REMEMBER_SECONDS = 5
# Calls that are ready wait this long for the next one of their batch, before they go on without it.
STRAGGLER_SECONDS = 0.4
# If none of more than a few accounts is read yet, Proxmox itself is slow, and a second batch would only add to that.
COMMON_DELAY_SECONDS = 3
_FEW = 2
_LONGEST_REST = 1.0
# A new batch would only queue behind this many calls, and each batch costs writes. So it waits, and takes more calls.
BACKLOG = 64
MOST_CALLS = 1000
LONGEST_QUEUE_SECONDS = 10


class _Waiting(NamedTuple):
    arrived: float
    admission: Admission
    budgets: frozenset[str]
    still_wanted: Callable[[], bool]
    answered: asyncio.Future[None]  # done once it has left the queue or its batch


class Batches:
    def __init__(self, client: Client) -> None:
        self.rng = random.SystemRandom()
        self._client = client
        self._own = OwnHolds(client)
        self.releases = Releases(self._own)
        self._threads = ThreadPoolExecutor(THREADS)
        self._calls = 0
        self._observed: tuple[float, Cluster] | None = None
        self._rounds: asyncio.Task[None] | None = None
        # A call goes through these three. The first two know it by its task.
        self._asking: dict[object, tuple[float, asyncio.Future[Round]]] = {}
        self._pricing: set[object] = set()
        self._queue: list[_Waiting] = []
        self._all_priced = asyncio.Event()
        self._running: list[tuple[float, dict[Admission, _Waiting]]] = []  # when each batch began, and who is in it

    async def close(self) -> None:
        await self.releases.close()
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)

    @property
    def overloaded(self) -> bool:
        """Whether one more call could not be answered in time."""
        since = next((since for since, _reading in self._asking.values()), time.monotonic())
        return self._calls >= MOST_CALLS or time.monotonic() > since + LONGEST_QUEUE_SECONDS

    @contextlib.contextmanager
    def call(self) -> Iterator[None]:
        """Count a call as under way. It must enclose all that the call does here."""
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            self._done_pricing()
            if not self._calls:
                self._observed = None

    async def reading(self) -> Round:
        """Return a reading that begins after now, so that it has whatever the caller has done so far."""
        self._done_pricing()
        reading: asyncio.Future[Round] = asyncio.get_running_loop().create_future()
        self._asking[asyncio.current_task()] = time.monotonic(), reading
        self._ensure_rounds_run()
        return await reading

    async def decide(
        self,
        admission: Admission,
        seen: Round,
        arrived: float,
        in_thread: Callable[[Callable[[], bool]], Awaitable[bool]],
        still_wanted: Callable[[], bool],
    ) -> None:
        """Go on until it has an outcome, or is no longer wanted. If it is cancelled, it leaves nothing held."""
        for waits in count(1):
            if await in_thread(partial(admission.propose, seen)):
                answered = asyncio.get_running_loop().create_future()
                await self._join_a_batch(_Waiting(arrived, admission, admission.budgets, still_wanted, answered))
            if admission.outcome or not still_wanted():
                return
            self._done_pricing()
            await asyncio.sleep(pause(self.rng, waits))
            seen = await self.reading()

    async def _join_a_batch(self, waiting: _Waiting) -> None:
        self._queue.append(waiting)
        self._done_pricing()
        self._ensure_rounds_run()
        try:
            await waiting.answered
        except asyncio.CancelledError:
            if not waiting.answered.cancelled():
                self.releases.withdraw([waiting.admission.hold])
            raise

    def _done_pricing(self) -> None:
        self._asking.pop(asyncio.current_task(), None)
        self._pricing.discard(asyncio.current_task())
        if not self._pricing:
            self._all_priced.set()

    def _ensure_rounds_run(self) -> None:
        if self._rounds is None or self._rounds.done():
            self._rounds = asyncio.create_task(self._run_rounds())

    async def _run_rounds(self) -> None:
        rest = 0.0
        while self._asking or self._ready():
            await asyncio.sleep(rest)
            while len(self.releases.unsent) > BACKLOG:
                await asyncio.sleep(0.02)
            if self._asking:
                await self._read_and_price()
            began = time.monotonic()
            if ready := self._ready():
                await self._start_batch(ready)
            # In a rush, holds must leave Proxmox time for the calls themselves, which queue at the same lock.
            rest = min(time.monotonic() - began, _LONGEST_REST) if len(ready) > BACKLOG // 4 else 0

    async def _read_and_price(self) -> None:
        """Give one reading to all who have asked, and wait until they have priced their calls, stragglers aside."""
        asking, self._asking = self._asking, {}
        read = asyncio.ensure_future(asyncio.to_thread(self._read))
        await asyncio.wait([read])
        error = read.exception()
        self._all_priced.clear()
        self._pricing = {task for task, (_since, reading) in asking.items() if not reading.done()}
        for reading in (reading for _since, reading in asking.values() if not reading.done()):
            reading.set_exception(error) if error else reading.set_result(read.result())
        seconds = COMMON_DELAY_SECONDS if len(asking) > _FEW else STRAGGLER_SECONDS
        while unpriced := len(self._pricing):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._all_priced.wait(), STRAGGLER_SECONDS)
            seconds -= STRAGGLER_SECONDS
            if len(self._pricing) == unpriced and (seconds <= 0 or unpriced <= len(asking) // 2):
                return

    def _read(self) -> Round:
        since, earlier = self._observed or (0, None)
        if earlier and time.monotonic() < since + REMEMBER_SECONDS:
            cluster = earlier.anew()
        else:
            since, cluster = time.monotonic(), Cluster(self._client)
        round_ = Round(cluster, read_holds(cluster, self._own.known(), hurried=True))
        self._observed = (since, cluster) if self._calls else None
        return round_

    def _ready(self) -> list[_Waiting]:
        """List the calls for a batch, oldest first. One whose budget is being read waits: two readings slow both."""
        for each in self._queue:
            if not each.answered.done() and not each.still_wanted():
                each.answered.set_result(None)
        self._queue = sorted((each for each in self._queue if not each.answered.done()), key=lambda each: each.arrived)
        busy = self._busy_budgets()
        return [each for each in self._queue if each.budgets.isdisjoint(busy)]

    def _busy_budgets(self) -> set[str]:
        """List the budgets that batches are reading. A few accounts that lag behind do not keep their groups busy."""
        busy: set[str] = set()
        for began, batch in self._running:
            accounts = {admission.question.account for admission in batch}
            lagging = len(accounts) <= _FEW and time.monotonic() > began + COMMON_DELAY_SECONDS
            busy.update(*([accounts] if lagging else (each.budgets for each in batch.values())))
        return busy

    async def _start_batch(self, ready: Sequence[_Waiting]) -> None:
        """Start a batch of as many of these calls as fit, and return once its first ones are judged."""
        fitting = await asyncio.to_thread(first_that_fit, [each.admission for each in ready])
        batch = {each.admission: each for each in ready[: len(fitting)]}
        self._queue = [each for each in self._queue if each.admission not in batch]
        self._running.append((time.monotonic(), batch))
        judged = asyncio.Event()
        self._threads.submit(self._run, fitting, asyncio.get_running_loop(), partial(self._deliver, batch, judged))
        await judged.wait()

    def _run(
        self, admissions: Sequence[Admission], loop: asyncio.AbstractEventLoop, deliver: Callable[..., object]
    ) -> None:
        try:
            batch = Batch(self._own, admissions, admissions[-1].priced_on.cluster.anew(), self.rng)
            for leaving in batch.run(_side_by_side):
                loop.call_soon_threadsafe(deliver, leaving)
        except Exception as error:  # every waiter is answered, whatever happens
            loop.call_soon_threadsafe(deliver, admissions, error)

    def _deliver(
        self,
        batch: dict[Admission, _Waiting],
        judged: asyncio.Event,
        leaving: Sequence[Admission],
        error: Exception | None = None,
    ) -> None:
        """Answer the calls that leave their batch, and withdraw the holds on which nothing will be sent."""
        for each in (batch.pop(admission) for admission in leaving if admission in batch):
            if each.answered.done() or error or not each.admission.is_granted:
                self.releases.withdraw([each.admission.hold])
            else:
                self.releases.granted(each.admission.hold)
            if not each.answered.done():
                each.answered.set_exception(error) if error else each.answered.set_result(None)
        # The calls that were given up on hold nothing, however long their reading still takes.
        if abandoned := [admission.hold for admission, each in batch.items() if each.answered.cancelled()]:
            self.releases.withdraw(abandoned)
        self._running = [(began, waiting) for began, waiting in self._running if waiting]
        judged.set()
        self._ensure_rounds_run()


def _side_by_side(read: Callable[[Admission], None], admissions: Sequence[Admission]) -> Iterator[list[Admission]]:
    """Read each account in a thread of its own, so that a slow one delays no other. Yield those that are read."""
    by_account = grouped((admission.question.account, admission) for admission in admissions)
    with ThreadPoolExecutor(THREADS) as threads:
        reads = {threads.submit(list, map(read, theirs)): account for account, theirs in by_account.items()}
        pending, ready = set(reads), set[str]()
        while pending:
            if len(pending) == len(reads) > _FEW:
                wait(pending, COMMON_DELAY_SECONDS, FIRST_COMPLETED)
            done, pending = wait(pending, STRAGGLER_SECONDS)
            ready.update(reads[future] for future in done if future.result())
            if not (done and pending):
                yield [admission for admission in admissions if admission.question.account in ready]
                ready.clear()
