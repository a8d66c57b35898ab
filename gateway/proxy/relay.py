# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Passing a request on and its reply back, with no more than a chunk of either in memory."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from http import HTTPStatus

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy

from .metrics import CONSOLES
from .replies import HttpError
from .upstream import CONNECTION_ERRORS, Upstream, read_reply

LARGEST_BODY = 512 * 1024  # Proxmox's own limit, uploads aside
BODY_SECONDS = 30
STALL_SECONDS = 60
_CHUNK = 64 * 1024
_PING_SECONDS = 60
_HOP_BY_HOP = ("Connection", "Keep-Alive", "Proxy-Authorization", "TE", "Trailer", "Transfer-Encoding", "Upgrade")
_HANDSHAKE = (
    "Content-Length",
    "Sec-WebSocket-Key",
    "Sec-WebSocket-Version",
    "Sec-WebSocket-Protocol",
    "Sec-WebSocket-Extensions",
)

_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


def request_headers(request: web.BaseRequest, without: Collection[str] = ()) -> CIMultiDict[str]:
    """Return the headers to send on. `Host` stays, since WebAuthn needs the name that the browser used."""
    # To Perl `Content_Length` is `Content-Length`, and the rest of the body would be a request that nobody judged.
    misread = [name for name, value in request.headers.items() if "_" in name or not _is_text(value)]
    headers = _end_to_end(request.headers, ("Expect", *without, *misread))
    headers["X-Forwarded-For"] = request.remote or ""
    return headers


def _is_text(value: str) -> bool:
    """Tell whether aiohttp can send this value. It cannot send bytes that are no UTF-8."""
    return value.isascii() or value.isprintable()


def _end_to_end(headers: CIMultiDictProxy[str], without: Collection[str] = ()) -> CIMultiDict[str]:
    kept = headers.copy()
    for name in (*_HOP_BY_HOP, *without):
        kept.popall(name, None)
    return kept


async def read_body(request: web.BaseRequest) -> bytes | None:
    """Read the whole body, so that a slow client cannot tie up Proxmox. Return None if it is large enough to stream."""
    if "Transfer-Encoding" in request.headers:
        raise HttpError(HTTPStatus.NOT_IMPLEMENTED, "chunked transfer encoding not supported")
    if not request.content_length:
        return b""
    if request.method not in ("POST", "PUT"):
        raise HttpError(HTTPStatus.NOT_IMPLEMENTED, f"Unexpected content for method '{request.method}'")
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    if request.content_length > LARGEST_BODY:
        return None
    with _client_timeout(f"The request's body did not arrive within {BODY_SECONDS} s"):
        async with asyncio.timeout(BODY_SECONDS):
            return await request.content.readexactly(request.content_length)


async def body_chunks(request: web.BaseRequest) -> AsyncIterator[bytes]:
    """Yield a body of any size. A client that waits for `100 Continue` gets it when the first chunk is asked for."""
    if (body := await read_body(request)) is not None:
        yield body
    async for chunk in _chunks(request):
        yield chunk


async def _chunks(request: web.BaseRequest) -> AsyncIterator[bytes]:
    while not request.content.at_eof():
        with _client_timeout(f"The upload broke off, or stalled for {STALL_SECONDS} s"):
            async with asyncio.timeout(STALL_SECONDS):
                chunk = await request.content.read(_CHUNK)
        yield chunk


@contextlib.contextmanager
def _client_timeout(message: str) -> Iterator[None]:
    try:
        yield
    except (*CONNECTION_ERRORS, EOFError, web.RequestPayloadError) as error:
        raise HttpError(HTTPStatus.REQUEST_TIMEOUT, message) from error


async def whole_reply(reply: aiohttp.ClientResponse, rewrite: Callable[[bytes], bytes] = bytes) -> web.Response:
    """Read Proxmox's reply, and return it as the gateway's own."""
    headers, body = _end_to_end(reply.headers, ["Content-Length"]), await read_reply(reply)
    return web.Response(status=reply.status, reason=_reason(reply), headers=headers, body=rewrite(body))


def _reason(reply: aiohttp.ClientResponse) -> str:
    """Return the reason phrase as valid UTF-8. Proxmox puts its errors there, in whatever bytes it has."""
    return (reply.reason or "").encode(errors="replace").decode()


class Proxy:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        CONSOLES.set_function(lambda: self.open_consoles)
        self._consoles: set[web.WebSocketResponse] = set()

    @property
    def open_consoles(self) -> int:
        return len(self._consoles)

    async def relay(
        self, request: web.BaseRequest, target: str, headers: CIMultiDict[str], body: bytes | None
    ) -> web.StreamResponse:
        """Send the request on, and return the reply or stream it. `body` is what `read_body` returned."""
        content = _chunks(request) if body is None else body
        async with await self._upstream.send(request.method, target, headers, content) as reply:
            if reply.content_length is None or reply.content_length > _CHUNK:
                return await _stream(request, reply)
            return await whole_reply(reply)

    async def rewritten(self, request: web.BaseRequest, rewrite: Callable[[bytes], bytes]) -> web.Response:
        """Return Proxmox's own page, changed by `rewrite` if it is HTML."""
        headers = request_headers(request, ["Accept-Encoding", "Content-Length"])
        reply = await self._upstream.send("GET", request.raw_path, headers)
        is_page = reply.status == HTTPStatus.OK and reply.content_type == "text/html"
        return await whole_reply(reply, rewrite if is_page else bytes)

    async def console(self, request: web.BaseRequest) -> web.StreamResponse:
        offered = request.headers.get("Sec-WebSocket-Protocol", "").replace(",", " ").split()
        if not web.WebSocketResponse(protocols=offered).can_prepare(request):
            raise HttpError(HTTPStatus.BAD_REQUEST, "unable to upgrade: this is no websocket handshake")
        theirs = await self._upstream.websocket(request.raw_path, request_headers(request, _HANDSHAKE), offered)
        # pveproxy takes no compressed frames. Pings find a browser that has gone without a word.
        ours = web.WebSocketResponse(protocols=offered, compress=False, heartbeat=_PING_SECONDS)
        try:
            await ours.prepare(request)
            self._consoles.add(ours)
            await asyncio.gather(_pump(ours, theirs), _pump(theirs, ours))
        finally:
            self._consoles.discard(ours)
            await theirs.close()
        return ours

    async def close_consoles(self) -> None:
        await asyncio.gather(*(each.close(code=aiohttp.WSCloseCode.GOING_AWAY) for each in list(self._consoles)))


async def _stream(request: web.BaseRequest, reply: aiohttp.ClientResponse) -> web.StreamResponse:
    response = web.StreamResponse(status=reply.status, reason=_reason(reply), headers=_end_to_end(reply.headers))
    try:
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            async with asyncio.timeout(STALL_SECONDS):
                await response.write(chunk)
    except CONNECTION_ERRORS:
        if request.transport:
            request.transport.abort()  # so that half a download cannot pass for a whole one
    return response


async def _pump(source: _Socket, sink: _Socket) -> None:
    with contextlib.suppress(*CONNECTION_ERRORS, RuntimeError):  # aiohttp 3.8 raises the last on a closing socket
        async for message in source:
            if message.type is aiohttp.WSMsgType.BINARY:
                await sink.send_bytes(message.data)
            elif message.type is aiohttp.WSMsgType.TEXT:
                await sink.send_str(message.data)
    await sink.close()
