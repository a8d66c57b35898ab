# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Releasing a hold when Proxmox's task ends.

This only frees room sooner. A hold that nobody releases expires, but never while its task runs.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from dataclasses import dataclass

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.api.client import Client, path_of
from ..metrics import TASKS
from .judge import give_back

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
# A task can leave another running, as a create with `start` does. After this long, a later admission removes the hold.
_RETRY_SECONDS = 60


@dataclass
class _Task:
    upid: str
    holds: list[str]
    user: str
    aftermath: float
    ended: float | None = None  # on the monotonic clock

    def over_for(self, seconds: float) -> bool:
        return self.ended is not None and time.monotonic() >= self.ended + self.aftermath + seconds


class Tasks:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._followed: dict[asyncio.Task[None], _Task] = {}

    def follow(self, upid: str, holds: list[str], user: str, aftermath: float) -> None:
        task = _Task(upid, holds, user, aftermath)
        follower = asyncio.create_task(self._follow(task))
        self._followed[follower] = task
        follower.add_done_callback(self._forget)
        TASKS.inc()

    def _forget(self, follower: asyncio.Task[None]) -> None:
        del self._followed[follower]
        TASKS.dec()

    def of(self, user: str) -> list[_Task]:
        return [task for task in self._followed.values() if task.user == user]

    async def catch_up(self, tasks: list[_Task]) -> bool:
        """Look at these now. Returns whether any is over, be it that its hold was released a moment ago."""
        return bool(tasks) and await asyncio.to_thread(lambda: sum(map(self._release_if_over, tasks)) > 0)

    async def close(self) -> None:
        """Releasing a hold whose task still runs makes it end with that task."""
        holds = [hold for task in self._followed.values() for hold in task.holds]
        for follower in self._followed:
            follower.cancel()
        await asyncio.to_thread(give_back, self._client, holds)

    async def _follow(self, task: _Task) -> None:
        pause = _FIRST_PAUSE
        while not await asyncio.to_thread(self._release_if_over, task) or task.holds:
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)

    def _release_if_over(self, task: _Task) -> bool:
        if task.ended is None and not self._runs(task.upid):
            task.ended = time.monotonic()
        if not task.over_for(0):
            return False
        kept = give_back(self._client, task.holds)
        task.holds = [] if task.over_for(_RETRY_SECONDS) else kept
        return True

    def _runs(self, upid: str) -> bool:
        """A task that cannot be read is left to `release`, which keeps the hold if there is any doubt."""
        with contextlib.suppress(QuotaError):
            path = path_of("nodes", upid.split(":")[1], "tasks", upid, "status")
            return bool(self._client.row(path, "status")["status"] == "running")
        return False
