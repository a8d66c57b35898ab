# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Answer `GET /cluster/nextid`. Callers who ask together share one reading of the cluster, and nothing is written."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError, RefusedError
from ...plugins.module_utils._pve.admission.rounds import Round, begin_round
from ..proxy.reading import Target, read_params
from ..proxy.replies import HttpError, data_reply
from .callers import Caller, Credential, confirm
from .context import Context
from .vmid_offers import Offers, why_unusable

_VMID = re.compile(r"[1-9][0-9]{2,8}")
_T = TypeVar("_T")


class NextVmid:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._offers = Offers()
        self._in_turn = asyncio.Lock()
        self._latest: tuple[float, asyncio.Task[Round]] | None = None  # when a reading began, and that reading

    async def reply(self, request: web.BaseRequest, target: Target) -> web.Response | None:
        """Answer the call. None leaves that to Proxmox, as when the cluster cannot be read and no create would pass."""
        if target.segments != ("cluster", "nextid"):
            return None
        params = read_params(target, "", b"", {})
        asked = str(params.pop("vmid", ""))
        if target.format not in ("json", "extjs") or params or (asked and not _VMID.fullmatch(asked)):
            return None
        caller = await confirm(self._context.upstream, Credential.of(request))
        try:
            if not asked:
                vmid = await self._on_next_reading(partial(self._offers.make, user=caller.user))
                return data_reply(str(vmid), target.format)
            if self._context.enforcing:
                await self._check(caller, int(asked))
        except RefusedError as error:
            if self._context.enforcing:
                raise HttpError(HTTPStatus.BAD_REQUEST, str(error)) from error
        except QuotaError:
            pass
        return None

    async def _check(self, caller: Caller, vmid: int) -> None:
        why = await self._on_next_reading(partial(why_unusable, user=caller.user, vmid=vmid))
        # Admins and pipelines have rights on every VMID, and often pick fixed ones.
        if why and not await asyncio.to_thread(caller.may, f"/vms/{vmid}", "VM.Backup"):
            raise HttpError(HTTPStatus.BAD_REQUEST, why, errors={"vmid": why})

    async def _on_next_reading(self, question: Callable[[Round], _T]) -> _T:
        """Answer from a reading that begins after now. An earlier one may have missed the caller's last create."""
        return await asyncio.shield(self._answer(question, time.monotonic()))  # its turn must outlast its thread

    async def _answer(self, question: Callable[[Round], _T], asked: float) -> _T:
        async with self._in_turn:
            if self._latest is None or self._latest[0] <= asked:
                read = asyncio.to_thread(begin_round, self._context.client, holding=False, hurried=True)
                self._latest = time.monotonic(), asyncio.create_task(read)
            return await asyncio.to_thread(question, await self._latest[1])
