# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The way of each call to Proxmox: past the guards and then, for a write, on by the class of its route."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from functools import partial
from http import HTTPStatus

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError
from ..metrics import REQUESTS
from ..proxy.caller_limit import PerCallerLimit
from ..proxy.reading import Target
from ..proxy.relay import read_body, request_headers
from ..proxy.replies import HttpError, data_reply, outcome_of
from . import pool_members
from .context import Context
from .forbidden import explain_forbidden
from .guards import Guards
from .judge import cannot_price
from .logs import log_failed_login
from .next_vmid import NextVmid
from .priced_writes import PricedWrites
from .routes import UNKNOWN, RouteClass, RouteTable, WriteRoute
from .tags import Tags
from .translate import RoutedCall, Translation
from .uploads import Uploads, place_of
from .write import Write

AT_ONCE = 8


class Dispatcher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._routes = RouteTable(context.settings.free_routes)
        self._limit = PerCallerLimit("writes", AT_ONCE)
        self._guards = Guards(context)
        self._priced = PricedWrites(context)
        self._uploads = Uploads(context, self._priced)
        self._tags = Tags(context)
        self._next_vmid = NextVmid(context)

    async def close(self) -> None:
        await self._tags.close()
        await self._priced.close()

    async def read(self, request: web.BaseRequest, target: Target) -> web.StreamResponse:
        if (vmid_reply := await self._next_vmid.reply(request, target)) is not None:
            return vmid_reply
        relay = partial(self._context.proxy.relay, request, request.raw_path, request_headers(request))
        read = Write(request, target, await read_body(request))
        reply = await self._guards.handle(read, lambda checked: relay(checked.body))
        await self._tags.before_reply(request, target, reply)
        return reply

    async def write(self, request: web.BaseRequest, target: Target) -> web.StreamResponse:
        """Handle a write. Where a privilege is found missing, say why if the quota is the reason."""
        upload_to = place_of(target, "upload") if request.method == "POST" else None
        write = Write(request, target, None if upload_to else await read_body(request))
        try:
            if upload_to:
                return await self._upload(write, upload_to)
            reply = await self._guards.handle(write, self._past_guards)
        except HttpError as error:
            raise (await explain_forbidden(self._context, write, error.status, error.message) or error) from None
        status, message = outcome_of(reply, target.format)
        log_failed_login(write, status)
        if self._context.enforcing and (reason := await explain_forbidden(self._context, write, status, message)):
            raise reason
        return reply

    async def _past_guards(self, write: Write) -> web.StreamResponse:
        if self._context.enforcing and await pool_members.changes_nothing(self._context.upstream, write):
            return data_reply(None, str(write.target.format))
        reply = await self._by_class(write)
        self._tags.after_write(write, reply)
        return reply

    async def _by_class(self, write: Write) -> web.StreamResponse:
        method, target = write.request.method, write.target
        route, in_path = self._routes.find(method, target.segments) if target.routable else (UNKNOWN, {})
        REQUESTS.labels(route.route_class).inc()
        if route.route_class is RouteClass.LOGIN:
            return await write.pass_on(self._context.proxy)
        if route.route_class is RouteClass.FREE:
            return await self._pass_free(write)
        write, translation = _translated(write, route, in_path)
        if not (translation.requests or translation.leaving or translation.refusal):
            return await self._pass_free(write)
        with await self._enter_queue(write, RouteClass.PRICED):
            return await self._context.despite_hang_up(self._priced.handle(write, translation))

    async def _upload(self, write: Write, place: dict[str, str]) -> web.StreamResponse:
        REQUESTS.labels("upload").inc()
        with await self._enter_queue(write, RouteClass.FREE):
            return await self._context.despite_hang_up(self._uploads.handle(write, place))

    async def _enter_queue(self, write: Write, route_class: RouteClass) -> contextlib.AbstractContextManager[object]:
        """Wait in the credential's own queue, since nobody has confirmed yet whose that is."""
        if write.credential is None or not self._context.enforcing:
            return contextlib.nullcontext()
        return await self._limit.enter((write.credential.secret, route_class))

    async def _pass_free(self, write: Write) -> web.StreamResponse:
        if write.credential is None:
            return await write.pass_on(self._context.proxy)
        with await self._enter_queue(write, RouteClass.FREE):
            reply = await write.pass_on(self._context.proxy)
        # Any of these shows that Proxmox took the credential. Before that, its name is anyone's claim.
        if reply.status in (HTTPStatus.OK, HTTPStatus.FORBIDDEN):
            await self._context.log.record("write", write, write.credential.identity, {"status": reply.status})
        if place := place_of(write.target, "download-url"):
            self._uploads.log_download(write, place, reply)
        return reply


def _translated(write: Write, route: WriteRoute, in_path: dict[str, str]) -> tuple[Write, Translation]:
    """Read a write's requests. An error is returned and not raised, since an admin's write goes on all the same."""
    if route.translator is None:
        advice = "An admin can make this call, or list it among the gateway's free routes"
        return write, Translation(refusal=cannot_price(write, f"{route.why}. {advice}"))
    try:
        params = write.read_params(in_path)
        if params.get("pool") == "":  # a form's empty field
            del params["pool"]
        return replace(write, params=params), route.translator(RoutedCall(write.target.segments, in_path, params))
    except HttpError as error:
        return write, Translation(refusal=error)
    except QuotaError as error:
        return write, Translation(refusal=cannot_price(write, str(error)))
