# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The connections to Proxmox, with fail-over from one node to the next."""

from __future__ import annotations

import asyncio
import logging
import ssl
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlencode

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.api.client import ApiError, Client
from ..settings import Address, Proxmox
from .metrics import Metrics
from .reading import FORM
from .replies import HttpError, document_in

CONNECT_SECONDS = 5
# pveproxy gives up on a node after 30 s, and says so.
REPLY_SECONDS = 90
# pveproxy hangs up after 5 idle seconds. A write that met that moment would have an unknown outcome.
_IDLE_SECONDS = 3
_WITHIN_REPLY_SECONDS = aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=REPLY_SECONDS)
_UNHURRIED = aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS)
LOST = (aiohttp.ClientError, TimeoutError, OSError)

_T = TypeVar("_T")
log = logging.getLogger(__name__)


class UpstreamError(HttpError):
    def __init__(self, cause: str, *, sent: bool) -> None:
        warning = ". It may have carried out the request all the same" if sent else ""
        super().__init__(HTTPStatus.BAD_GATEWAY, f"The quota gateway got no answer from Proxmox: {cause}{warning}")
        self.sent = sent


class Upstream:
    """Every node can answer for the whole cluster. One of them gets all requests, until it fails."""

    def __init__(self, proxmox: Proxmox, metrics: Metrics) -> None:
        self._addresses = list(proxmox.addresses)
        self._timeout = proxmox.timeout
        self._metrics = metrics
        self._loop = asyncio.get_running_loop()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=_tls(proxmox), limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),  # one caller's cookie must never reach another's request
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            timeout=_UNHURRIED,
        )
        # Newer versions of aiohttp send a PUT again when its connection breaks, but `size=+10G` is not idempotent.
        if hasattr(self._session, "_retry_connection"):
            self._session._retry_connection = False
        self._show_active()

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes | AsyncIterable[bytes] = b""
    ) -> aiohttp.ClientResponse:
        """`target` goes out exactly as it is given."""
        timeout = _WITHIN_REPLY_SECONDS if isinstance(body, bytes) else _UNHURRIED
        if body and not target.startswith(("/api2/json/", "/api2/extjs/")):
            # In `html`, pveproxy redirects to its login page and goes on to read the body as the next request.
            headers = CIMultiDict(headers, Connection="close")

        def attempt(url: URL) -> Awaitable[aiohttp.ClientResponse]:
            request = self._session.request
            return request(method, url, headers=headers, data=body or None, allow_redirects=False, timeout=timeout)

        return await self._on_any_node(target, attempt, repeatable=method == "GET" and isinstance(body, bytes))

    async def fetch(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes = b""
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        reply = await self.send(method, target, headers, body)
        try:
            async with reply:
                return reply, await reply.read()
        except LOST as error:
            raise UpstreamError("its reply broke off", sent=method != "GET") from error

    async def websocket(
        self, target: str, headers: Mapping[str, str], protocols: list[str]
    ) -> aiohttp.ClientWebSocketResponse:
        def attempt(url: URL) -> Awaitable[aiohttp.ClientWebSocketResponse]:
            return self._session.ws_connect(url, headers=headers, protocols=protocols)

        return await self._on_any_node(target, attempt, repeatable=False)

    async def call(self, credential: Mapping[str, str], method: str, path: str, params: Mapping[str, Any]) -> Any:
        """One call of the gateway's own. Returns its `data`, or raises `ApiError`."""
        form, target = urlencode(params), f"/api2/json{path}"
        try:
            async with asyncio.timeout(self._timeout):
                if method in ("POST", "PUT"):
                    reply, body = await self.fetch(method, target, {**credential, "Content-Type": FORM}, form.encode())
                else:
                    reply, body = await self.fetch(method, f"{target}?{form}" if form else target, credential)
        except TimeoutError as error:
            raise ApiError(method, path, None, f"timed out: no reply in {self._timeout} s") from error
        except UpstreamError as error:
            raise ApiError(method, path, None, error.message) from error
        document = document_in(body, "json")
        if reply.status != HTTPStatus.OK:
            reason = (document or {}).get("message") or reply.reason or ""
            raise ApiError(method, path, reply.status, " ".join(str(reason).split()))
        if document is None:
            raise ApiError(method, path, None, "the reply is not Proxmox's JSON")
        return document["data"]

    def client(self, credential: Mapping[str, str]) -> Client:
        """For admission, which blocks. It must not be used in the event loop's thread."""

        def transport(method: str, path: str, params: Mapping[str, Any]) -> Any:
            return asyncio.run_coroutine_threadsafe(self.call(credential, method, path, params), self._loop).result()

        return Client(transport)

    async def _on_any_node(self, target: str, attempt: Callable[[URL], Awaitable[_T]], *, repeatable: bool) -> _T:
        """A write goes to the next node only if it surely did not reach this one."""
        cause = ""
        # A kept connection can break on a healthy node, so a read comes back to the first one once.
        for address in [*self._addresses, *self._addresses[:repeatable]]:
            try:
                return await attempt(URL(f"https://{address}{target}", encoded=True))
            except aiohttp.WSServerHandshakeError as error:
                status = error.status if error.status >= HTTPStatus.BAD_REQUEST else HTTPStatus.BAD_GATEWAY
                raise HttpError(status, "Proxmox refused the console") from None
            except LOST as error:
                if isinstance(
                    error.__cause__, HttpError
                ):  # the caller's upload broke off, through no fault of the node
                    raise error.__cause__ from None
                cause = _cause(error)
                self._failed(address, cause)
                if not _never_connected(error) and (not repeatable or isinstance(error, TimeoutError)):
                    raise UpstreamError(cause, sent=not repeatable) from None
        raise UpstreamError(cause, sent=False)

    def _failed(self, address: Address, cause: str) -> None:
        log.warning("Proxmox at %s failed: %s", address, cause)
        self._metrics.add("upstream_failures_total", upstream=str(address))
        if self._addresses[0] == address:
            self._addresses.append(self._addresses.pop(0))
            self._show_active()

    def _show_active(self) -> None:
        for place, address in enumerate(self._addresses):
            self._metrics.set("upstream_active", int(place == 0), upstream=str(address))


def _never_connected(error: BaseException) -> bool:
    timed_out = isinstance(error, aiohttp.ServerTimeoutError) and str(error).startswith("Connection timeout")
    return timed_out or isinstance(error, aiohttp.ClientConnectorError)


def _cause(error: BaseException) -> str:
    """Never aiohttp's own text: that can have the URL in it, and so a console's ticket."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return (
            "its TLS certificate is not trusted. Set PROXMOX_CA_PATH to a copy of the cluster's "
            "/etc/pve/pve-root-ca.pem, and PROXMOX_HOST to a name in the certificate"
        )
    if _never_connected(error):
        return "no connection could be made"
    return "it timed out" if isinstance(error, TimeoutError) else "the connection broke"


def _tls(proxmox: Proxmox) -> ssl.SSLContext | bool:
    if not proxmox.validate_certs:
        return False
    try:
        context = ssl.create_default_context(cafile=proxmox.ca_path)
    except OSError as error:
        raise QuotaError(f"PROXMOX_CA_PATH {proxmox.ca_path} is no readable file of certificates: {error}") from error
    # Python 3.13 is strict by default, and the CA of a cluster that was set up before 9.1 lacks a key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
