# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Threads for the code that blocks, shared fairly among users."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..proxy.caller_limit import PerCallerLimit

THREADS = 64
# More would only make one user's admissions collide with one another.
PER_USER = 2

_T = TypeVar("_T")


class Workers:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS)
        self._limit = PerCallerLimit("quota checks", PER_USER)

    async def run(self, user: str, work: Callable[[], _T]) -> _T:
        """Run `work` in a thread. `user` must be confirmed, or anyone could fill another's queue.

        Work that was given up on keeps its place until its thread is free, or one user could come to have them all.
        """
        place = await self._limit.enter(user)
        running = asyncio.get_running_loop().run_in_executor(self._threads, work)
        running.add_done_callback(lambda _running: place.close())
        running.add_done_callback(lambda _running: running.cancelled() or running.exception())  # nobody may be waiting
        await asyncio.wait([running])
        return running.result()

    async def close(self) -> None:
        """Wait for the threads, without blocking the event loop that their calls need."""
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
