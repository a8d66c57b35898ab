# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Find the class of each write, and send it its way."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Coroutine
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError
from ..metrics import REQUESTS
from ..proxy.caller_limit import PerCallerLimit
from ..proxy.replies import HttpError
from .context import Context
from .judge import cannot_price
from .priced_writes import PricedWrites
from .routes import UNKNOWN, RouteClass, RouteTable, WriteRoute
from .translate import RoutedCall, Translation
from .uploads import Uploads, place_of
from .write import Write

AT_ONCE = 8


class Writes:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._routes = RouteTable(context.settings.free_routes)
        self._limit = PerCallerLimit("writes", AT_ONCE)
        self._priced = PricedWrites(context)
        self.uploads = Uploads(context, self._priced)
        self.under_way: set[asyncio.Task[web.StreamResponse]] = set()

    @property
    def busy(self) -> bool:
        return bool(self.under_way or self.uploads.following)

    async def close(self) -> None:
        await self._priced.close()

    async def handle(self, write: Write) -> web.StreamResponse:
        method, target = write.request.method, write.target
        route, in_path = self._routes.find(method, target.segments) if target.routable else (UNKNOWN, {})
        REQUESTS.labels(route.route_class).inc()
        if route.route_class is RouteClass.LOGIN:
            return await write.pass_on(self._context.proxy)
        if route.route_class is RouteClass.FREE:
            return await self._pass_free(write)
        write, translation = _translated(write, route, in_path)
        if isinstance(translation, Translation) and not (translation.requests or translation.leaving):
            return await self._pass_free(write)
        async with self._slot(write, RouteClass.PRICED):
            return await self._shielded(self._priced.handle(write, translation))

    async def upload(self, write: Write, place: dict[str, str]) -> web.StreamResponse:
        REQUESTS.labels("upload").inc()
        async with self._slot(write, RouteClass.FREE):
            return await self._shielded(self.uploads.handle(write, place))

    def _shielded(self, handling: Coroutine[Any, Any, web.StreamResponse]) -> asyncio.Future[web.StreamResponse]:
        """Run this even if the client hangs up, so that it leaves no hold behind."""
        work = asyncio.create_task(handling)
        self.under_way.add(work)
        work.add_done_callback(self.under_way.discard)
        return asyncio.shield(work)

    def _slot(self, write: Write, route_class: RouteClass) -> contextlib.AbstractAsyncContextManager[None]:
        """Wait in the credential's own queue, since nobody has confirmed yet whose that is."""
        if write.credential is None or not self._context.enforcing:
            return contextlib.nullcontext()
        return self._limit.slot((write.credential.secret, route_class))

    async def _pass_free(self, write: Write) -> web.StreamResponse:
        if write.credential is None:
            return await write.pass_on(self._context.proxy)
        async with self._slot(write, RouteClass.FREE):
            reply = await write.pass_on(self._context.proxy)
        # Any of these shows that Proxmox took the credential. Before that, its name is anyone's claim.
        if reply.status in (HTTPStatus.OK, HTTPStatus.FORBIDDEN):
            await self._context.log.event("write", write, write.credential.identity, status=reply.status)
        if place := place_of(write.target, "download-url"):
            self.uploads.log_download(write, place, reply)
        return reply


def _translated(write: Write, route: WriteRoute, in_path: dict[str, str]) -> tuple[Write, Translation | HttpError]:
    """Read a write's requests. An error is returned and not raised, since an admin's write goes on all the same."""
    if route.translator is None:
        advice = "An admin can make this call, or list it among the gateway's free routes"
        return write, cannot_price(str(write), f"{route.why}. {advice}")
    try:
        params = write.read_params(in_path)
        if params.get("pool") == "":  # a form's empty field
            del params["pool"]
        return replace(write, params=params), route.translator(RoutedCall(write.target.segments, in_path, params))
    except HttpError as error:
        return write, error
    except QuotaError as error:
        return write, cannot_price(str(write), str(error))
