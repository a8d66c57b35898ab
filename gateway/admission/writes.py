# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Find the class of each write, and send it its way."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Coroutine
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.api.client import Client
from ..logs import GatewayAuditWriter
from ..metrics import DECISIONS, REQUESTS
from ..proxy.caller_limit import PerCallerLimit
from ..proxy.reading import Params, Target, read_params
from ..proxy.relay import Proxy
from ..proxy.replies import HttpError
from ..proxy.upstream import Upstream
from ..settings import Settings
from .callers import Caller, Credential
from .judge import cannot_price
from .priced_writes import PricedWrites
from .routes import UNKNOWN, Route, RouteClass, RouteTable
from .translate import Call, Translation
from .uploads import Uploads, place_of
from .workers import Workers
from .write import Write, WriteLog

AT_ONCE = 8

log = logging.getLogger(__name__)


class Writes:
    def __init__(self, settings: Settings, client: Client, upstream: Upstream, proxy: Proxy, workers: Workers) -> None:
        self._settings = settings
        self._proxy = proxy
        self._routes = RouteTable(settings.free_routes)
        self.audit = GatewayAuditWriter(settings.audit_log, settings.proxmox.token_id, log.info)
        self._log = WriteLog(self.audit)
        self._limit = PerCallerLimit("writes", AT_ONCE)
        self._priced = PricedWrites(settings, client, upstream, proxy, workers, self._log)
        self.uploads = Uploads(client, upstream, workers, self._priced, self._log, settings.enforcing)
        self.under_way: set[asyncio.Task[web.StreamResponse]] = set()

    @property
    def busy(self) -> bool:
        return bool(self.under_way or self.uploads.following)

    async def close(self) -> None:
        await self._priced.close()

    async def handle(
        self, request: web.BaseRequest, target: Target, body: bytes | None, params: Params | None
    ) -> web.StreamResponse:
        """`params` are given if a guard has read them."""
        route, in_path = self._routes.find(request.method, target.segments) if target.routable else (UNKNOWN, {})
        REQUESTS.labels(route.route_class).inc()
        write = Write(request, target, body, Credential.of(request), params)
        if route.route_class is RouteClass.LOGIN:
            return await write.pass_on(self._proxy)
        if route.route_class is RouteClass.FREE:
            return await self._pass_free(write)
        write, translation = _translated(write, route, in_path)
        if isinstance(translation, Translation) and not (translation.requests or translation.leaving):
            return await self._pass_free(write)
        async with self._slot(write, RouteClass.PRICED):
            return await self._shielded(self._priced.handle(write, translation))

    async def upload(self, request: web.BaseRequest, target: Target, place: dict[str, str]) -> web.StreamResponse:
        REQUESTS.labels("upload").inc()
        write = Write(request, target, None, Credential.of(request))
        async with self._slot(write, RouteClass.FREE):
            return await self._shielded(self.uploads.handle(write, place))

    def _shielded(self, handling: Coroutine[Any, Any, web.StreamResponse]) -> asyncio.Future[web.StreamResponse]:
        """A client that hangs up must not leave a hold behind, so this goes on without it."""
        work = asyncio.create_task(handling)
        self.under_way.add(work)
        work.add_done_callback(self.under_way.discard)
        return asyncio.shield(work)

    async def log_refusal(self, request: web.BaseRequest, target: Target, caller: Caller, message: str) -> None:
        """For a call that a guard refused."""
        DECISIONS.labels("refused").inc()
        facts = {"mode": self._settings.mode, "user": caller.user, "verdict": "refused", "message": message}
        await self._log.decision(Write(request, target, None, None), caller.identity, [facts])

    def _slot(self, write: Write, route_class: RouteClass) -> contextlib.AbstractAsyncContextManager[None]:
        """The queue is the credential's own, since nobody has confirmed yet whose that is."""
        if write.credential is None or not self._settings.enforcing:
            return contextlib.nullcontext()
        return self._limit.slot((write.credential.secret, route_class))

    async def _pass_free(self, write: Write) -> web.StreamResponse:
        if write.credential is None:
            return await write.pass_on(self._proxy)
        async with self._slot(write, RouteClass.FREE):
            reply = await write.pass_on(self._proxy)
        # Any of these shows that Proxmox took the credential. Before that, its name is anyone's claim.
        if reply.status in (HTTPStatus.OK, HTTPStatus.FORBIDDEN):
            await self._log.event("write", write, write.credential.identity, status=reply.status)
        if place := place_of(write.target, "download-url"):
            self.uploads.log_download(write, place, reply)
        return reply


def _translated(write: Write, route: Route, in_path: dict[str, str]) -> tuple[Write, Translation | HttpError]:
    """An error is returned and not raised, since an admin's write goes on all the same."""
    if route.translator is None:
        advice = "An admin can make this call, or list it among the gateway's free routes"
        return write, cannot_price(str(write), f"{route.why}. {advice}")
    if write.body is None:
        return write, HttpError(HTTPStatus.NOT_IMPLEMENTED, "for data too large")
    try:
        params = read_params(write.target, write.request.headers.get("Content-Type", ""), write.body, in_path)
        if params.get("pool") == "":  # a form's empty field
            del params["pool"]
        return replace(write, params=params), route.translator(Call(write.target.segments, in_path, params))
    except HttpError as error:
        return write, error
    except QuotaError as error:
        return write, cannot_price(str(write), str(error))
