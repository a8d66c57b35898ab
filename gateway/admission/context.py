# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What every handler of calls works with."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.api.client import Client
from ..metrics import DECISIONS
from ..proxy.relay import Proxy
from ..proxy.replies import HttpError
from ..proxy.upstream import Upstream
from ..settings import Settings
from .callers import Caller, Credential
from .workers import Workers
from .write import Write, WriteLog

_T = TypeVar("_T")


@dataclass(frozen=True)
class Context:
    settings: Settings
    client: Client  # with the gateway's own rights; it blocks
    upstream: Upstream
    proxy: Proxy
    workers: Workers
    log: WriteLog

    @property
    def enforcing(self) -> bool:
        return self.settings.enforcing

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
        await self.log.decision(write, confirmed.identity, [line])
