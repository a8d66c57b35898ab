# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Letting a crowd's requests through a few at a time, in order of arrival."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator

# One that takes longer is waiting for something of its own, such as a slow node, and no longer counts.
_SLOW_SECONDS = 0.5


class Window:
    def __init__(self, size: int) -> None:
        self._places = asyncio.Semaphore(size)

    @contextlib.asynccontextmanager
    async def place(self, deadline: float) -> AsyncIterator[None]:
        """Wait for a place. Raises `TimeoutError` if there is none by the deadline, on the monotonic clock."""
        async with asyncio.timeout_at(deadline):
            await self._places.acquire()
        with contextlib.ExitStack() as taken:
            taken.callback(self._places.release)
            taken.callback(asyncio.get_running_loop().call_later(_SLOW_SECONDS, taken.close).cancel)
            yield
