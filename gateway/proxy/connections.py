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

from .metrics import Metrics
from .relay import LARGEST_BODY

MOST_CONNECTIONS = 4096
# For a request's head, counted from the connection's start or its last reply.
HEAD_SECONDS = 20
_SWEEP_SECONDS = 1

log = logging.getLogger(__name__)


class _Discreet(logging.LoggerAdapter):  # type: ignore[type-arg]
    """aiohttp quotes the line that it cannot parse, and that may be the one with the credential."""

    def log(self, level: int, *_args: Any, exc_info: Any = None, **_more: Any) -> None:
        if level >= logging.ERROR:
            self.logger.info("Dropped a malformed or broken request (%s)", type(exc_info).__name__)


class Connections(web.Server):
    """When there are too many, one that is only waiting makes way: many users can share an address."""

    def __init__(
        self, handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], per_address: int, metrics: Metrics
    ) -> None:
        super().__init__(self._serve, access_log=None, logger=_Discreet(log), auto_decompress=False)
        self._handle = handle
        self._per_address = per_address
        self._metrics = metrics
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
            self._make_way(address, transport)
        elif self.count > MOST_CONNECTIONS:
            self._make_way(self._counts.most_common(1)[0][0], transport)
        self._metrics.set("connections", self.count)

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        if transport := self._transports.pop(handler, None):
            self._forget(transport)

    def _make_way(self, address: str, newcomer: asyncio.Transport) -> None:
        self._metrics.add("limited_total", limit="connections")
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
            self._metrics.set("connections", self.count)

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

    async def sweep(self) -> None:
        """Runs until it is cancelled. While stopping, only a request that is on its way already is waited for."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS / 10 if self._stopping else _SWEEP_SECONDS)
            since = time.monotonic() - (_SWEEP_SECONDS if self._stopping else HEAD_SECONDS)
            for transport in [each for each, began in self._waiting.items() if began < since]:
                if not transport.get_write_buffer_size() or self._waiting[transport] < since - HEAD_SECONDS:
                    self._drop(transport)

    def stop_keeping_alive(self) -> None:
        self._stopping = True
