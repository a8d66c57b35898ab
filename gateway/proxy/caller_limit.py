# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A queue for each caller, so that one caller's flood delays no one else."""

from __future__ import annotations

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Hashable
from http import HTTPStatus

from .metrics import Metrics
from .replies import HttpError

MOST_UNDER_WAY = 64
WAIT_SECONDS = 60


class Turns:
    def __init__(self, what: str, at_once: int, metrics: Metrics) -> None:
        self._what = what
        self._at_once = at_once
        self._metrics = metrics
        self._under_way: Counter[Hashable] = Counter()
        self._gates: dict[Hashable, asyncio.Semaphore] = {}

    @contextlib.asynccontextmanager
    async def take(self, caller: Hashable) -> AsyncIterator[None]:
        if self._under_way[caller] >= MOST_UNDER_WAY:
            raise self._refusal(f"{MOST_UNDER_WAY} {self._what} of yours are under way, which is the most")
        self._under_way[caller] += 1
        gate = self._gates.setdefault(caller, asyncio.Semaphore(self._at_once))
        try:
            await self._wait_at(gate)
            try:
                yield
            finally:
                gate.release()
        finally:
            self._under_way[caller] -= 1
            if not self._under_way[caller]:
                del self._under_way[caller], self._gates[caller]

    async def _wait_at(self, gate: asyncio.Semaphore) -> None:
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await gate.acquire()
        except TimeoutError:
            raise self._refusal(f"this one waited {WAIT_SECONDS} s behind other {self._what} of yours") from None

    def _refusal(self, why: str) -> HttpError:
        self._metrics.add("limited_total", limit=self._what)
        return HttpError(HTTPStatus.TOO_MANY_REQUESTS, f"Too many requests: {why}. Try again when they are done")
