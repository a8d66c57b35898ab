# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Clients' connections: how many there may be, and how long one may keep the gateway waiting."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from itertools import chain
from typing import Any

from aiohttp import web

from .metrics import CONNECTIONS, LIMITED
from .relay import LARGEST_BODY

MOST_CONNECTIONS = 4096
# For a request's head, counted from the connection's start or its last reply.
HEAD_SECONDS = 20
_SWEEP_SECONDS = 1

log = logging.getLogger(__name__)


class _RedactingLogger(logging.LoggerAdapter):  # type: ignore[type-arg]
    """Logs only an error's type. aiohttp quotes the line that it cannot parse, which may hold a credential."""

    def log(self, level: int, *_args: Any, exc_info: Any = None, **_more: Any) -> None:
        if level >= logging.ERROR:
            self.logger.info("Dropped a malformed or broken request (%s)", type(exc_info).__name__)


class Connections(web.Server):
    """The HTTP server. Past a limit it closes an idle connection before a new one, as users can share an address."""

    def __init__(self, handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], per_address: int) -> None:
        super().__init__(self._serve, access_log=None, logger=_RedactingLogger(log), auto_decompress=False)
        self._handle = handle
        self._per_address = per_address
        CONNECTIONS.set_function(lambda: self.count)
        self._open: dict[asyncio.BaseTransport, str] = {}  # to the client's address
        self._transports: dict[object, asyncio.Transport] = {}
        self._counts: Counter[str] = Counter()
        self._waiting: dict[asyncio.Transport, float] = {}  # since when, oldest first
        self._requests: dict[asyncio.Transport, web.BaseRequest] = {}  # those being served
        self._stopping = False

    @property
    def count(self) -> int:
        return len(self._open)

    def connection_made(self, handler: Any, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        address = (transport.get_extra_info("peername") or [""])[0]
        self._transports[handler], self._open[transport] = transport, address
        self._counts[address] += 1
        self._waiting[transport] = time.monotonic()
        if self._counts[address] > self._per_address:
            self._close_idle_or_new(address, transport)
        elif self.count > MOST_CONNECTIONS:
            self._close_idle_or_new(self._counts.most_common(1)[0][0], transport)

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        if transport := self._transports.pop(handler, None):
            self._forget(transport)

    def _close_idle_or_new(self, address: str, newcomer: asyncio.Transport) -> None:
        LIMITED.labels("connections").inc()
        half_sent = (
            transport
            for transport, request in self._requests.items()
            if not request.content.is_eof() and (request.content_length or 0) <= LARGEST_BODY
        )
        idle = (each for each in chain(self._waiting, half_sent) if each is not newcomer)
        self._drop(next((each for each in idle if self._open.get(each) == address), newcomer))

    def _drop(self, transport: asyncio.Transport) -> None:
        self._forget(transport)
        transport.abort()

    def _forget(self, transport: asyncio.Transport) -> None:
        self._waiting.pop(transport, None)
        if (address := self._open.pop(transport, None)) is not None:
            self._counts -= Counter([address])

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        transport = request.transport
        if transport is None:  # the client has gone
            return web.Response(status=HTTPStatus.REQUEST_TIMEOUT)
        self._waiting.pop(transport, None)
        self._requests[transport] = request
        try:
            response = await self._handle(request)
            if self._stopping:
                response.force_close()
            return response
        finally:
            del self._requests[transport]
            if transport in self._open:
                self._waiting[transport] = time.monotonic()

    async def close_idle(self) -> None:
        """Close connections that send no request in time, until cancelled. While stopping, that time is 1 s."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS / 10 if self._stopping else _SWEEP_SECONDS)
            since = time.monotonic() - (_SWEEP_SECONDS if self._stopping else HEAD_SECONDS)
            for transport in [each for each, began in self._waiting.items() if began < since]:
                if not transport.get_write_buffer_size() or self._waiting[transport] < since - HEAD_SECONDS:
                    self._drop(transport)

    def stop_keeping_alive(self) -> None:
        self._stopping = True
