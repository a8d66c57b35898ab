# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One write of a client's, as the gateway has read it, and the two ways to send it on. Guarded reads use it too."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterable, AsyncIterator, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus

from aiohttp import web
from multidict import CIMultiDict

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

    @property
    def deadline(self) -> float:
        """For its verdict, on the monotonic clock."""
        return self.arrived + PATIENCE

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
        """Give up at the deadline on what must be known before the write is sent on."""
        try:
            async with asyncio.timeout_at(self.deadline):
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


def client_has_gone() -> HttpError:
    return HttpError(HTTPStatus.REQUEST_TIMEOUT, "The client hung up first, so the call was not sent on")
