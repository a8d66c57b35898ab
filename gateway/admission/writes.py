# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The way of a write: find its class, have it judged, send on what was priced, and see to its hold."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from typing import Any

from aiohttp import web
from multidict import CIMultiDict

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._host.audit_log import AuditLogError
from ...plugins.module_utils._pve.api.client import Client
from ..logs import GatewayAuditWriter
from ..metrics import DECISION_SECONDS, DECISIONS, REQUESTS
from ..proxy.caller_limit import PerCallerLimit
from ..proxy.reading import FORM, Params, Target, encode, read_params
from ..proxy.relay import Proxy, request_headers, whole_reply
from ..proxy.replies import HttpError, document_in
from ..proxy.upstream import Upstream, UpstreamError
from ..settings import Settings
from .callers import CSRF, ROOT, Caller, Credential, confirm
from .judge import Judge, Ruling, cannot_price, give_back
from .routes import UNKNOWN, Route, RouteClass, RouteTable
from .tasks import Tasks
from .translate import Call, Translation
from .workers import Workers

AT_ONCE = 8
_ATTEMPTS = 3
_CREDENTIALS = ("Authorization", "Cookie", CSRF)
_OF_THE_BODY = ("Content-Length", "Content-Type", "Content-Encoding")
# In the errors for a stale digest, of both VMs and containers.
_STALE = "by other user"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Write:
    request: web.BaseRequest
    target: Target
    body: bytes | None
    credential: Credential | None
    params: Params | None = None  # None unless they were read

    @property
    def has_password(self) -> bool:
        return b"password" in (self.body or b"") or "password" in self.target.query

    def headers(self, without: Collection[str]) -> CIMultiDict[str]:
        """With no credential but the one that is judged and logged, or Proxmox might take another."""
        headers = request_headers(self.request, (*_CREDENTIALS, *without))
        headers.update(self.credential.headers if self.credential else {})
        return headers

    def __str__(self) -> str:
        return f"{self.request.method} {self.target.route}"


class Writes:
    def __init__(self, settings: Settings, client: Client, upstream: Upstream, proxy: Proxy, workers: Workers) -> None:
        self._settings = settings
        self._client = client
        self._upstream = upstream
        self._proxy = proxy
        self._workers = workers
        self._routes = RouteTable(settings.free_routes)
        self._audit = GatewayAuditWriter(settings.audit_log, settings.proxmox.token_id, log.info)
        self._audit_thread = ThreadPoolExecutor(1)  # its own, which no wait for a slow node can occupy
        self._limit = PerCallerLimit("writes", AT_ONCE)
        self._tasks = Tasks(client)
        self.under_way: set[asyncio.Task[web.StreamResponse]] = set()

    async def close(self) -> None:
        await self._tasks.close()

    async def handle(
        self, request: web.BaseRequest, target: Target, body: bytes | None, params: Params | None
    ) -> web.StreamResponse:
        """`params` are given if a guard has read them."""
        route, in_path = self._routes.find(request.method, target.segments) if target.routable else (UNKNOWN, {})
        REQUESTS.labels(route.route_class).inc()
        write = Write(request, target, body, Credential.of(request), params)
        if route.route_class is RouteClass.LOGIN:
            return await self._pass_on(write)
        if route.route_class is RouteClass.FREE:
            return await self._pass_free(write)
        write, translation = _translated(write, route, in_path)
        if isinstance(translation, Translation) and not (translation.requests or translation.leaving):
            return await self._pass_free(write)
        async with self._turn(write, RouteClass.PRICED):
            # A client that hangs up must not leave a hold behind, so this goes on without it.
            work = asyncio.create_task(self._judge_and_send(write, translation))
            self.under_way.add(work)
            work.add_done_callback(self.under_way.discard)
            return await asyncio.shield(work)

    async def log_refusal(self, request: web.BaseRequest, target: Target, caller: Caller, message: str) -> None:
        """For a call that a guard refused."""
        DECISIONS.labels("refused").inc()
        facts = {"mode": self._settings.mode, "user": caller.user, "verdict": "refused", "message": message}
        await self._note("decision", Write(request, target, None, None), caller.identity, **facts)

    async def _pass_on(self, write: Write) -> web.StreamResponse:
        """As it came or, if it was read, as it was read."""
        target, read = write.target, write.params is not None
        headers = write.headers(_OF_THE_BODY if read else ())
        headers.update({"Content-Type": FORM} if read else {})
        path = target.canonical(with_query=not read) if target.routable else write.request.raw_path
        body = write.body if write.params is None else encode(write.params)
        return await self._proxy.relay(write.request, path, headers, body)

    def _turn(self, write: Write, route_class: RouteClass) -> contextlib.AbstractAsyncContextManager[None]:
        """The queue is the credential's own, since nobody has confirmed yet whose that is."""
        if write.credential is None or not self._settings.enforcing:
            return contextlib.nullcontext()
        return self._limit.slot((write.credential.secret, route_class))

    async def _pass_free(self, write: Write) -> web.StreamResponse:
        if write.credential is None:
            return await self._pass_on(write)
        async with self._turn(write, RouteClass.FREE):
            reply = await self._pass_on(write)
        # Any of these shows that Proxmox took the credential. Before that, its name is anyone's claim.
        if reply.status in (HTTPStatus.OK, HTTPStatus.FORBIDDEN):
            await self._note("write", write, write.credential.identity, status=reply.status)
        return reply

    async def _judge_and_send(self, write: Write, translation: Translation | HttpError) -> web.StreamResponse:
        try:
            caller = await confirm(self._upstream, write.credential, writing=True)
        except HttpError:
            if self._settings.enforcing:
                raise
            return await self._pass_on(replace(write, params=None))
        attempts = _ATTEMPTS
        while True:
            ruling = await self._judge(write, translation, caller)
            if ruling.verdict == "admin" or not self._settings.enforcing:
                # Observing changes one thing, or a pool user could create no guest without naming the pool.
                pool = ruling.params.get("pool")
                params = {**write.params, "pool": pool} if pool and write.params is not None else None
                return await self._pass_on(replace(write, params=params))
            if ruling.error:
                raise ruling.error
            assert not isinstance(translation, HttpError)
            reply, stale = await self._send(write, translation, caller, ruling)
            attempts -= 1
            # A stale digest changes nothing. Where it was ours, the caller asked for no such check.
            if not (stale and attempts and translation.digests.keys().isdisjoint(write.params or ())):
                return reply

    async def _judge(self, write: Write, translation: Translation | HttpError, caller: Caller) -> Ruling:
        began, tasks = time.monotonic(), self._tasks.of(caller.user)
        ruling = Ruling("admin") if caller.user == ROOT else await self._ask(write, translation, caller)
        # A client can learn that its task is over before the gateway has.
        if ruling.held_up and await self._tasks.catch_up(tasks):
            ruling = await self._ask(write, translation, caller)
        DECISIONS.labels(ruling.verdict).inc()
        DECISION_SECONDS.inc(time.monotonic() - began)
        operation = (
            translation.requests[0].operation if isinstance(translation, Translation) and translation.requests else None
        )
        facts = {"mode": self._settings.mode, "user": caller.user, "operation": operation}
        facts |= {"verdict": ruling.verdict, "message": ruling.message}
        if ruling.verdict == "refused" and write.has_password:
            del facts["message"]  # after an `&` that was not escaped, a part of it passes for a parameter's name
        lines = [{**facts, **account} for account in ruling.accounts] or [facts]
        logged = all([await self._note("decision", write, caller.identity, **line) for line in lines])
        if not logged and ruling.verdict == "admitted" and self._settings.enforcing:
            await asyncio.to_thread(give_back, self._client, ruling.holds)
            message = "The quota gateway cannot write its audit log, and admits nothing. Tell your administrator"
            raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, message)
        return ruling

    async def _ask(self, write: Write, translation: Translation | HttpError, caller: Caller) -> Ruling:
        judge = Judge(self._client, caller, str(write), holding=self._settings.enforcing)
        try:
            return await self._workers.run(caller.user, partial(judge.rule, translation))
        except HttpError as error:  # too many are waiting
            return Ruling("refused", error, error.message)

    async def _send(
        self, write: Write, translation: Translation, caller: Caller, ruling: Ruling
    ) -> tuple[web.Response, bool]:
        """Returns Proxmox's reply, and whether that is for a stale digest."""
        headers = write.headers((*_OF_THE_BODY, "Accept-Encoding"))
        headers["Content-Type"] = FORM
        try:
            body = encode(_as_priced(write.params or {}, translation, ruling))
            path = write.target.canonical(with_query=False)
            reply, content = await self._upstream.fetch(write.request.method, path, headers, body)
        except HttpError as error:
            sent = isinstance(error, UpstreamError) and error.sent
            await asyncio.to_thread(give_back, self._client, ruling.holds, outcome_known=not sent)
            raise
        document = document_in(content, write.target.format) or {}
        data, status = document.get("data"), int(document.get("status") or reply.status)
        if isinstance(data, str) and data.startswith("UPID:"):
            self._tasks.follow(data, ruling.holds, caller.user, translation.aftermath or 0)
        elif translation.aftermath is not None or status != HTTPStatus.OK:
            # 595 and 596 come from a node that lost sight of the request on its way to another
            known = status <= HTTPStatus.NOT_IMPLEMENTED and (bool(document) or status != HTTPStatus.OK)
            await asyncio.to_thread(give_back, self._client, ruling.holds, outcome_known=known)
        return whole_reply(reply, content), _STALE in str(document.get("message") or reply.reason)

    async def _note(self, event: str, write: Write, actor: str, /, **facts: Any) -> bool:
        """A write's parameters are never logged: they can be passwords."""
        record = partial(self._audit.record, event, actor=actor, call=str(write), address=write.request.remote, **facts)
        try:
            await asyncio.get_running_loop().run_in_executor(self._audit_thread, record)
        except AuditLogError:
            return False  # the line and the cause are on standard error
        return True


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


def _as_priced(params: Params, translation: Translation, ruling: Ruling) -> Params:
    """The digest goes even with a write that adds nothing, since on another config it might."""
    if time.monotonic() > ruling.send_by:
        raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, "The quota gateway stalled, and sent nothing on. Try again")
    digests = {name: ruling.digests[vmid] for name, vmid in translation.digests.items() if vmid in ruling.digests}
    if any(params.get(name) not in (None, "", digest) for name, digest in digests.items()):
        raise HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, "checksum mismatch (file change by other user?)")
    return {**params, **ruling.params, **digests}
