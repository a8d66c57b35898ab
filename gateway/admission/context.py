# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What every handler of calls works with, and what it gives to a guard's check."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.api.client import Client
from ...plugins.module_utils._pve.api.cluster import Cluster
from ..metrics import DECISIONS
from ..proxy.reading import Params
from ..proxy.relay import Proxy
from ..proxy.replies import HttpError
from ..proxy.upstream import Upstream
from ..settings import Settings
from .callers import Caller, Credential, confirm
from .logs import WriteLog
from .workers import Workers
from .write import Write

# A guard's second look, after the write. It undoes the call and raises, if a rival made it one too many.
Recheck: TypeAlias = Callable[[], None]
_T = TypeVar("_T")


@dataclass(frozen=True)
class GuardedCall:
    caller: Caller
    params: Params  # with the path's variables
    cluster: Cluster  # read with the gateway's own rights
    enforcing: bool

    def text(self, name: str) -> str:
        return str(self.params.get(name, ""))

    @property
    def by_admin(self) -> bool:
        return self.caller.is_admin(self.cluster)


@dataclass(frozen=True)
class Context:
    settings: Settings
    client: Client  # with the gateway's own rights; it blocks
    upstream: Upstream
    proxy: Proxy
    workers: Workers
    log: WriteLog
    under_way: set[asyncio.Task[Any]] = field(default_factory=set)  # what `start` has started

    @property
    def enforcing(self) -> bool:
        return self.settings.enforcing

    def start(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        """Run this in a task of its own, which the gateway waits for when it stops."""
        task = asyncio.create_task(work)
        self.under_way.add(task)
        task.add_done_callback(self.under_way.discard)
        return task

    async def despite_hang_up(self, work: Coroutine[Any, Any, _T]) -> _T:
        """Run this to its end even if the client hangs up, so that it leaves no hold behind and skips no recheck."""
        return await asyncio.shield(self.start(work))

    async def confirm(self, write: Write, *, writing: bool = True, path: str = "/") -> Caller:
        """Have Proxmox confirm the write's credential, by its deadline."""
        async with write.in_time():
            return await confirm(self.upstream, write.credential, writing=writing, path=path)

    async def check(
        self, write: Write, caller: Caller, check: Callable[[], _T], *, timed: bool = True, **facts: object
    ) -> _T | None:
        """Run a check, and log its refusal. One that is only observed refuses nothing."""
        try:
            async with write.in_time() if timed else contextlib.nullcontext():
                return await self.workers.run(caller.user, check)
        except (HttpError, QuotaError) as error:
            await self.log_refusal(write, caller.credential, str(error), **facts)
            if self.enforcing:
                raise
            return None

    async def log_refusal(self, write: Write, confirmed: Credential, message: str, **facts: object) -> None:
        DECISIONS.labels("refused").inc()
        line = {"mode": self.settings.mode, "user": confirmed.user, **facts, "verdict": "refused", "message": message}
        await self.log.record("decision", write, confirmed.identity, line)
