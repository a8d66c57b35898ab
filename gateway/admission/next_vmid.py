# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Answer `GET /cluster/nextid`. Callers who ask together share one reading of the cluster, and nothing is written."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError, RefusedError
from ...plugins.module_utils._pve.admission.holds import Round, begin_round
from ...plugins.module_utils._pve.api.client import Client
from ..proxy.reading import Target, read_params
from ..proxy.replies import HttpError, data_reply
from ..proxy.upstream import Upstream
from .callers import Caller, Credential, confirm
from .vmid_offers import Offers, objection

_VMID = re.compile(r"[1-9][0-9]{2,8}")
_T = TypeVar("_T")


class NextVmid:
    def __init__(self, client: Client, upstream: Upstream, *, enforcing: bool) -> None:
        self._client = client
        self._upstream = upstream
        self._enforcing = enforcing
        self._offers = Offers()
        self._waiting: list[tuple[Callable[[Round], Any], asyncio.Future[Any]]] = []
        self._reader: asyncio.Task[None] | None = None

    async def reply(self, request: web.BaseRequest, target: Target) -> web.Response | None:
        """None leaves the answer to Proxmox, as when the cluster cannot be read and so no create would pass."""
        if target.segments != ("cluster", "nextid"):
            return None
        params = read_params(target, "", b"", {})
        asked = str(params.pop("vmid", ""))
        if target.format not in ("json", "extjs") or params or (asked and not _VMID.fullmatch(asked)):
            return None
        caller = await confirm(self._upstream, Credential.of(request))
        try:
            if not asked:
                vmid = await self._on_next_reading(partial(self._offers.make, user=caller.user))
                return data_reply(str(vmid), target.format)
            if self._enforcing:
                await self._check(caller, int(asked))
        except RefusedError as error:
            if self._enforcing:
                raise HttpError(HTTPStatus.BAD_REQUEST, str(error)) from error
        except QuotaError:
            pass
        return None

    async def _check(self, caller: Caller, vmid: int) -> None:
        why = await self._on_next_reading(partial(objection, user=caller.user, vmid=vmid))
        # Admins and pipelines have rights on every VMID, and often pick fixed ones.
        if why and not await asyncio.to_thread(caller.may, f"/vms/{vmid}", "VM.Backup"):
            raise HttpError(HTTPStatus.BAD_REQUEST, why, errors={"vmid": why})

    def _on_next_reading(self, question: Callable[[Round], _T]) -> asyncio.Future[_T]:
        """A reading that has begun may have missed the caller's last create."""
        answer: asyncio.Future[_T] = asyncio.get_running_loop().create_future()
        self._waiting.append((question, answer))
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._answer_all())
        return answer

    async def _answer_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            outcomes = await asyncio.to_thread(self._answer, [question for question, _answer in batch])
            for (_question, answer), outcome in zip(batch, outcomes, strict=True):
                if not answer.done():
                    (answer.set_exception if isinstance(outcome, Exception) else answer.set_result)(outcome)

    def _answer(self, questions: list[Callable[[Round], Any]]) -> list[Any]:
        """For each its answer, or its exception: every caller is answered, whatever happens."""
        seen = _outcome(partial(begin_round, self._client, holding=False))
        return [seen if isinstance(seen, Exception) else _outcome(partial(question, seen)) for question in questions]


def _outcome(work: Callable[[], _T]) -> _T | Exception:
    try:
        return work()
    except Exception as error:
        return error
