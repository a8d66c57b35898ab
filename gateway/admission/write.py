# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A client's write, as the gateway has read it, and its lines in the audit log."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterable, AsyncIterator, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from http import HTTPStatus
from typing import Any

from aiohttp import web
from multidict import CIMultiDict

from ...plugins.module_utils._host.audit_log import AuditLogError, AuditWriter
from ...plugins.module_utils._service.decisions import log_decision
from ..proxy.reading import FORM, Params, Target, encode, read_params
from ..proxy.relay import Proxy, request_headers, whole_reply
from ..proxy.replies import HttpError
from ..proxy.upstream import Upstream
from .callers import CSRF, Credential

# How long a call may wait for its verdict. Clients give up after about 30 s.
PATIENCE = 20
_OF_THE_BODY = ("Content-Length", "Content-Type", "Content-Encoding")
_CREDENTIALS = ("Authorization", "Cookie", CSRF)


@dataclass(frozen=True)
class Write:
    request: web.BaseRequest
    target: Target
    body: bytes | None
    params: Params | None = None  # None unless they were read
    arrived: float = field(default_factory=time.monotonic)

    @cached_property
    def credential(self) -> Credential | None:
        return Credential.of(self.request)

    def read_params(self, in_path: Mapping[str, str]) -> Params:
        if self.body is None:
            raise HttpError(HTTPStatus.NOT_IMPLEMENTED, "for data too large")
        return read_params(self.target, self.request.headers.get("Content-Type", ""), self.body, in_path)

    @property
    def has_password(self) -> bool:
        return b"password" in (self.body or b"") or "password" in self.target.query

    def client_waits(self) -> bool:
        """Tell whether the client is there. One that hung up takes its call for failed, so it must not be sent on."""
        return self.request.transport is not None and not self.request.transport.is_closing()

    @contextlib.asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        """Around what must be known before it is sent on."""
        try:
            async with asyncio.timeout_at(self.arrived + PATIENCE):
                yield
        except TimeoutError:
            message = f"Proxmox did not answer within {PATIENCE} s, so nothing was sent on. Try again in a minute"
            raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, message) from None

    def _headers(self, without: Collection[str]) -> CIMultiDict[str]:
        """Return those to send on, with only the credential that is judged and logged: Proxmox might take another."""
        headers = request_headers(self.request, (*_CREDENTIALS, *without))
        headers.update(self.credential.headers if self.credential else {})
        return headers

    async def pass_on(self, proxy: Proxy) -> web.StreamResponse:
        """Send it as it came or, if it was read, as it was read."""
        if not self.client_waits():
            raise client_has_gone()
        target, read = self.target, self.params is not None
        headers = self._headers(_OF_THE_BODY if read else ())
        headers.update({"Content-Type": FORM} if read else {})
        path = target.canonical(with_query=not read) if target.routable else self.request.raw_path
        return await proxy.relay(self.request, path, headers, self.body if self.params is None else encode(self.params))

    async def send_with(
        self, upstream: Upstream, body: bytes | AsyncIterable[bytes], body_headers: Mapping[str, str]
    ) -> web.Response:
        """Send it with this body in place of its own and of its query. The reply comes whole, so it can be parsed."""
        headers, path = self._headers((*_OF_THE_BODY, "Accept-Encoding")), self.target.canonical(with_query=False)
        headers.update(body_headers)
        return await whole_reply(await upstream.send(self.request.method, path, headers, body))

    def __str__(self) -> str:
        return f"{self.request.method} {self.target.route}"


class WriteLog:
    """A write's parameters are never logged: they can be passwords. A line that fails is still on standard error."""

    def __init__(self, audit: AuditWriter) -> None:
        self._audit = audit
        self._thread = ThreadPoolExecutor(1)  # its own, which no wait for a slow node can occupy

    async def event(self, event: str, write: Write, actor: str, /, **facts: Any) -> None:
        record = partial(self._audit.record, event, **_about(write, actor), **facts)
        with contextlib.suppress(AuditLogError):
            await asyncio.get_running_loop().run_in_executor(self._thread, record)

    async def decision(self, write: Write, actor: str, lines: Iterable[Mapping[str, Any]]) -> bool:
        """Returns whether it is logged."""
        record = partial(log_decision, self._audit, [{**_about(write, actor), **line} for line in lines])
        with contextlib.suppress(AuditLogError):
            await asyncio.get_running_loop().run_in_executor(self._thread, record)
            return True
        return False


def client_has_gone() -> HttpError:
    return HttpError(HTTPStatus.REQUEST_TIMEOUT, "The client hung up first, so the call was not sent on")


def _about(write: Write, actor: str) -> dict[str, Any]:
    return {"actor": actor, "call": str(write), "address": write.request.remote}
