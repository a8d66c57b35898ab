# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The connections to Proxmox, with fail-over from one node to the next."""

from __future__ import annotations

import logging
import ssl
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from types import SimpleNamespace
from typing import NamedTuple, TypeVar

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from .metrics import UPSTREAM_ACTIVE, UPSTREAM_FAILURES
from .replies import HttpError

CONNECT_SECONDS = 5
# pveproxy gives up on a node after 30 s, and says so.
REPLY_SECONDS = 90
# pveproxy hangs up after 5 idle seconds. A write that met that moment would have an unknown outcome.
_IDLE_SECONDS = 3
_REPLY_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=REPLY_SECONDS)
_NO_REPLY_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS)
CONNECTION_ERRORS = (aiohttp.ClientError, TimeoutError, OSError)

_T = TypeVar("_T")
log = logging.getLogger(__name__)


class UpstreamError(HttpError):
    def __init__(self, cause: str, *, sent: bool) -> None:
        warning = ". It may have carried out the request all the same" if sent else ""
        super().__init__(HTTPStatus.BAD_GATEWAY, f"The quota gateway got no answer from Proxmox: {cause}{warning}")
        self.sent = sent


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass
class _Attempt:
    sent: bool = False  # whether the request may have reached the node


class Upstream:
    """Every node can answer for the whole cluster. One of them gets all requests, until it fails."""

    def __init__(self, addresses: Sequence[Address], tls: ssl.SSLContext | bool, timeout: int) -> None:
        self.addresses = list(addresses)  # the first is the active one
        self.timeout = timeout  # for the gateway's own calls
        tracing = aiohttp.TraceConfig()
        tracing.on_request_headers_sent.append(_send_only_once)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),  # one caller's cookie must never reach another's request
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            timeout=_NO_REPLY_TIMEOUT,
            trace_configs=[tracing],
        )
        self._show_active()

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: bytes | AsyncIterable[bytes] = b"",
        only: Address | None = None,
    ) -> aiohttp.ClientResponse:
        """Send a request, and return the reply with its body unread. `target` goes out exactly as it is given.

        With `only`, no other node is tried.
        """
        timeout = _REPLY_TIMEOUT if isinstance(body, bytes) else _NO_REPLY_TIMEOUT
        if body and not target.startswith(("/api2/json/", "/api2/extjs/")):
            # In `html`, pveproxy redirects to its login page and goes on to read the body as the next request.
            headers = CIMultiDict(headers, Connection="close")

        def start(url: URL, attempt: _Attempt) -> Awaitable[aiohttp.ClientResponse]:
            return self._session.request(
                method,
                url,
                headers=headers,
                data=body or None,
                allow_redirects=False,
                timeout=timeout,
                trace_request_ctx=attempt,
            )

        return await self._on_any_node(target, start, repeatable=method == "GET" and isinstance(body, bytes), only=only)

    async def websocket(
        self, target: str, headers: Mapping[str, str], protocols: list[str]
    ) -> aiohttp.ClientWebSocketResponse:
        def start(url: URL, _attempt: _Attempt) -> Awaitable[aiohttp.ClientWebSocketResponse]:
            return self._session.ws_connect(url, headers=headers, protocols=protocols)

        return await self._on_any_node(target, start, repeatable=True)

    async def _on_any_node(
        self,
        target: str,
        start: Callable[[URL, _Attempt], Awaitable[_T]],
        *,
        repeatable: bool,
        only: Address | None = None,
    ) -> _T:
        """Try one node after another. A write goes to the next only if it surely did not reach this one."""
        cause = ""
        # A kept connection can break on a healthy node, so a read comes back to the first one once.
        for address in [only] if only else [*self.addresses, *self.addresses[:repeatable]]:
            attempt = _Attempt()
            try:
                return await start(URL(f"https://{address}{target}", encoded=True), attempt)
            except aiohttp.WSServerHandshakeError as error:
                status = error.status if error.status >= HTTPStatus.BAD_REQUEST else HTTPStatus.BAD_GATEWAY
                raise HttpError(status, "Proxmox refused the console") from None
            except CONNECTION_ERRORS as error:
                if isinstance(error.__cause__, HttpError):  # the upload broke off, through no fault of the node
                    raise error.__cause__ from None
                cause = _cause(error, attempt)
                self._failed(address, cause)
                if attempt.sent and (not repeatable or isinstance(error, TimeoutError)):
                    raise UpstreamError(cause, sent=not repeatable) from None
        raise UpstreamError(cause, sent=False)

    def activate(self, address: Address) -> None:
        """Send requests to this node from now on."""
        self.addresses.sort(key=lambda other: other != address)
        self._show_active()

    def _failed(self, address: Address, cause: str) -> None:
        log.warning("Proxmox at %s failed: %s", address, cause)
        UPSTREAM_FAILURES.labels(address).inc()
        if self.addresses[0] == address:
            self.addresses.append(self.addresses.pop(0))
            self._show_active()

    def _show_active(self) -> None:
        for place, address in enumerate(self.addresses):
            UPSTREAM_ACTIVE.labels(address).set(place == 0)


async def read_reply(reply: aiohttp.ClientResponse) -> bytes:
    """Read the whole body of a reply that `send` returned."""
    try:
        async with reply:
            return await reply.read()
    except CONNECTION_ERRORS as error:
        raise UpstreamError("its reply broke off", sent=reply.method != "GET") from error


async def _send_only_once(_session: object, trace: SimpleNamespace, _params: object) -> None:
    """Stop aiohttp 3.10 and later from sending a PUT again when its connection breaks: `size=+10G` would add twice."""
    if attempt := trace.trace_request_ctx:
        if attempt.sent:
            raise aiohttp.ServerDisconnectedError
        attempt.sent = True


def _cause(error: BaseException, attempt: _Attempt) -> str:
    """Say what failed. aiohttp's own text can have the URL in it, and so a console's ticket."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return (
            "its TLS certificate is not trusted. Set PROXMOX_CA_PATH to a copy of the cluster's "
            "/etc/pve/pve-root-ca.pem, and PROXMOX_HOST to a name in the certificate"
        )
    if not attempt.sent:
        return "no connection could be made"
    return "it timed out" if isinstance(error, TimeoutError) else "the connection broke"
