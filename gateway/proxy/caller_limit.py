# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A queue for each caller, so that one caller's flood delays no one else."""

from __future__ import annotations

import asyncio
import contextlib
from collections import Counter
from collections.abc import Hashable
from http import HTTPStatus

from .metrics import LIMITED
from .replies import HttpError

MOST_UNDER_WAY = 64
WAIT_SECONDS = 20


class PerCallerLimit:
    """Runs `at_once` of a caller's requests at a time. `what` names them in messages and metrics."""

    def __init__(self, what: str, at_once: int) -> None:
        self._what = what
        self._at_once = at_once
        self._under_way: Counter[Hashable] = Counter()
        self._semaphores: dict[Hashable, asyncio.Semaphore] = {}

    async def enter(self, caller: Hashable) -> contextlib.ExitStack:
        """Wait for a place. Closing the result, as `with` does, gives the place back."""
        if self._under_way[caller] >= MOST_UNDER_WAY:
            raise self._too_many(f"{MOST_UNDER_WAY} {self._what} of yours are under way, which is the most")
        self._under_way[caller] += 1
        semaphore = self._semaphores.setdefault(caller, asyncio.Semaphore(self._at_once))
        with contextlib.ExitStack() as taken:
            taken.callback(self._forget_one, caller)
            await self._acquire(semaphore)
            taken.callback(semaphore.release)
            return taken.pop_all()

    def _forget_one(self, caller: Hashable) -> None:
        self._under_way[caller] -= 1
        if not self._under_way[caller]:
            del self._under_way[caller], self._semaphores[caller]

    async def _acquire(self, semaphore: asyncio.Semaphore) -> None:
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await semaphore.acquire()
        except TimeoutError:
            raise self._too_many(f"this one waited {WAIT_SECONDS} s behind other {self._what} of yours") from None

    def _too_many(self, why: str) -> HttpError:
        LIMITED.labels(self._what).inc()
        message = f"Too many requests: {why}. Try again when they are done"
        return HttpError(HTTPStatus.TOO_MANY_REQUESTS, message, retry_after=1)
