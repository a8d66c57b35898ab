# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What becomes of the gateway's holds once their calls are sent on. The writes for many calls are gathered into one.

Following a task only frees room sooner. A hold that nobody releases expires, but never while its task runs.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.admission.activity import (
    CLOCK_MARGIN,
    activity_on,
    failed_tasks,
    has_run,
    silent_node,
    task_has_ended,
)
from ...plugins.module_utils._pve.admission.own_holds import OwnHolds
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.formats import task_node
from ...plugins.module_utils._pve.api.privileges import Permissions
from ...plugins.module_utils._pve.store.holds import Hold
from ..metrics import TASKS

_FIRST_POLL, _SLOWEST_POLL = 0.1, 0.5
# Changes wait this long for each call that is under way, up to the most. With a poll, room is back within 2 s.
_GATHER_SECONDS, _MOST_GATHERED = 0.03, 1.0
# In a rush, a change that frees no room waits longer. By then its whole batch can often be deleted.
_RUSH, _PUT_OFF_SECONDS = 6, 5
_RETRY_SECONDS = 2
_QUIET = 4  # with no more calls than this under way, an answer waits until its hold is gone


@dataclass(eq=False)
class FollowedTask:
    upid: str
    holds: Collection[Hold]
    user: str
    seconds_after: float  # for how long Proxmox may go on with the call after the task, in no task
    ended: float | None = None  # on the monotonic clock
    frees_room: bool = True

    @property
    def nodes(self) -> frozenset[str]:
        return frozenset(node for hold in self.holds for node in hold.nodes)


class Releases:
    def __init__(self, own: OwnHolds) -> None:
        self.unsent: set[str] = set()  # the holds that are granted, and whose calls are yet to be sent on
        self._own = own
        self._due: dict[str, float] = {}  # by batch, when its changes must be written, on the monotonic clock
        self._released = 0  # tasks whose end is yet to be written
        self._latest: deque[tuple[str, float]] = deque(maxlen=1024)  # whose tasks were released, and when
        self._writer: asyncio.Task[None] | None = None
        self._tasks: dict[frozenset[str], set[FollowedTask]] = {}  # by nodes, so that a silent one delays no other
        self._pollers: dict[frozenset[str], asyncio.Task[None]] = {}  # one for each of those
        self._permissions: Permissions | None = None

    async def close(self) -> None:
        """Store every change, and make each hold whose task still runs end with that task."""
        await self._release_ended_now(self._followed())
        for task in self._followed():
            for hold in task.holds:
                self._own.leave(replace(hold, expires=hold.created))
        for running in filter(None, (*self._pollers.values(), self._writer)):
            running.cancel()
        await asyncio.to_thread(self._own.flush)

    def granted(self, hold: Hold) -> None:
        self.unsent.add(hold.id)
        self._due.setdefault(hold.batch, time.monotonic() + _PUT_OFF_SECONDS)

    def mark_sent(self, holds: Iterable[Hold]) -> None:
        """Tell others that these holds are decided, as their call is on its way."""
        self.unsent.difference_update(hold.id for hold in holds)
        self._write_soon()

    async def renew(self, holds: Iterable[Hold]) -> None:
        """Store these later versions of holds at once. Raises an error if that fails."""
        for hold in holds:
            self._own.update(hold)
            await asyncio.to_thread(self._own.store, hold.batch)

    def withdraw(self, holds: Iterable[Hold]) -> None:
        """Take back holds whose call was not sent."""
        for hold in holds:
            self.unsent.discard(hold.id)
            self._own.withdraw(hold)
            self._due[hold.batch] = 0
        self._write_soon()

    def finish(self, holds: Iterable[Hold], *, frees_room: bool = True) -> None:
        """Release holds once Proxmox has done all that it will for their call."""
        for hold in holds:
            self._own.finish(hold)
            later = self._due.get(hold.batch, time.monotonic() + _PUT_OFF_SECONDS)
            self._due[hold.batch] = 0 if frees_room else later
        self._write_soon()

    def leave(self, holds: Iterable[Hold]) -> None:
        """Leave holds to expire, as Proxmox may yet act on their call, in no task that is known."""
        for hold in holds:
            self._own.leave(hold)
        self._write_soon()

    async def after_lost_reply(self, holds: Iterable[Hold]) -> None:
        """Release the holds whose task is known to have run and ended, and leave the others to expire."""
        for hold in holds:
            (self.finish if await asyncio.to_thread(self._has_come_and_gone, hold) else self.leave)([hold])

    async def written(self) -> None:
        """Wait for the changes so far to be stored, if that is quick: the client's next call may go elsewhere."""
        if self._writer and self._own.count <= _QUIET:
            await asyncio.wait([self._writer], timeout=_MOST_GATHERED)

    def follow(self, task: FollowedTask) -> None:
        if not task.holds:
            return
        TASKS.inc()
        if task.nodes not in self._tasks:
            self._pollers[task.nodes] = asyncio.create_task(self._poll(task.nodes))
        self._tasks.setdefault(task.nodes, set()).add(task)

    def _followed(self, user: str | None = None) -> list[FollowedTask]:
        return [task for tasks in self._tasks.values() for task in tasks if user in (None, task.user)]

    async def catch_up(self, user: str, since: float) -> bool:
        """Look at this user's tasks now. Return whether any was released after `since`, on the monotonic clock."""
        await self._release_ended_now(self._followed(user))
        return any(whose == user and at >= since for whose, at in self._latest)

    async def _release_ended_now(self, tasks: list[FollowedTask]) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._release_ended(tasks, hurried=True), _MOST_GATHERED)

    async def _poll(self, nodes: frozenset[str]) -> None:
        pause = _FIRST_POLL
        while self._tasks[nodes]:
            await asyncio.sleep(pause)
            await self._release_ended(list(self._tasks[nodes]))
            pause = min(pause * 1.5, _SLOWEST_POLL)
        del self._tasks[nodes], self._pollers[nodes]
        self._permissions = None

    async def _release_ended(self, tasks: list[FollowedTask], *, hurried: bool = False) -> None:
        for task in await asyncio.to_thread(self._ended, tasks, hurried):
            if task in self._tasks.get(task.nodes, ()):  # unless another look has released it meanwhile
                self._tasks[task.nodes].remove(task)
                self._released += 1
                self._latest.append((task.user, time.monotonic()))
                self.finish(task.holds, frees_room=task.frees_room)

    def _ended(self, tasks: list[FollowedTask], hurried: bool) -> list[FollowedTask]:
        """Pick those known to have ended. A task can leave another running, as a create with `start` does."""
        began, cluster, ended = time.monotonic(), Cluster(self._own.client, self._permissions), []
        for task in tasks:
            with contextlib.suppress(QuotaError):
                if hurried and silent_node(cluster, task.nodes):  # or each caller would leave a thread waiting for it
                    continue
                if task.ended is None and task_has_ended(cluster, task.upid):
                    task.ended = began
                self._permissions = cluster.permissions
                over = task.ended is not None and began >= task.ended + task.seconds_after
                if over and not any(any(activity_on(cluster, replace(h, jobs=False), h.charged)) for h in task.holds):
                    ended.append(task)
        if self._own.count > _RUSH and ended:
            since = min(hold.created for task in ended for hold in task.holds) - CLOCK_MARGIN
            for task in ended:
                with contextlib.suppress(QuotaError):
                    # A size counts once, with the guest that has it. Growth counts on top of the guest.
                    claims = [hold.claim for hold in task.holds]
                    on_top = any(claim.unnamed or any(p.growth for p in claim.guests.values()) for claim in claims)
                    task.frees_room = on_top or task.upid in failed_tasks(cluster, task_node(task.upid), since)
        return ended

    def _has_come_and_gone(self, hold: Hold) -> bool:
        cluster = Cluster(self._own.client)
        with contextlib.suppress(QuotaError):
            if not silent_node(cluster, hold.nodes):
                return has_run(cluster, hold) and not any(activity_on(cluster, hold))
        return False

    def _write_soon(self) -> None:
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())

    async def _write(self) -> None:
        while self._own.needs_flush or self._released:
            await asyncio.sleep(min(_GATHER_SECONDS * self._own.count, _MOST_GATHERED))
            now, rush, released = time.monotonic(), self._own.count > _RUSH, self._released
            self._due = {batch: due for batch, due in self._due.items() if rush and due > now}
            if not await asyncio.to_thread(self._own.flush, set(self._due)):
                await asyncio.sleep(_RETRY_SECONDS)
            self._released -= released
            TASKS.dec(released)
