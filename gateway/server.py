# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The process: its socket and certificate, its signals, and a stop that lets requests end."""

from __future__ import annotations

import asyncio
import asyncio.sslproto
import contextlib
import gc
import logging
import os
import resource
import signal
import socket
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor

from ..plugins.module_utils._core.errors import QuotaError
from .admission.workers import THREADS
from .app import Gateway
from .proxy.connections import Connections
from .proxy.upstream import Address
from .settings import Settings

HANDSHAKE_SECONDS = 10
_BACKLOG = 1024
_FROM_SYSTEMD = 3  # the first file descriptor of socket activation

log = logging.getLogger(__name__)


class Certificate:
    """The server's certificate, which can be reloaded. A pair that does not load leaves the old one in use."""

    def __init__(self, settings: Settings) -> None:
        self._files = settings.cert, settings.key
        self.listening = self._current = self._load()
        self.listening.sni_callback = self._choose

    def reload(self) -> None:
        try:
            self._current = self._load()
            log.info("Read the certificate again")
        except QuotaError as error:
            log.error("The old certificate stays in use: %s", error)

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object) -> None:
        connection.context = self._current

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(*self._files, password="")
        except OSError as error:
            raise QuotaError(
                f"{' and '.join(self._files)} must be a certificate and its key, readable, in PEM and with no "
                f"passphrase: {error}"
            ) from error
        return context


async def serve(settings: Settings) -> None:
    _fit_for_many_connections()
    loop, stop, certificate = asyncio.get_running_loop(), asyncio.Event(), Certificate(settings)
    loop.set_default_executor(ThreadPoolExecutor(THREADS))  # for releasing holds
    loop.add_signal_handler(signal.SIGHUP, certificate.reload)
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    listener = _listener(settings)
    async with contextlib.aclosing(Gateway(settings)) as gateway:
        connections = Connections(gateway.handle, settings.connections_per_address)
        status = await _status(gateway) if "NOTIFY_SOCKET" in os.environ else ""
        server = await loop.create_server(
            connections,
            sock=listener,
            ssl=certificate.listening,
            ssl_handshake_timeout=HANDSHAKE_SECONDS,
            backlog=_BACKLOG,
        )
        idle_closer = asyncio.create_task(connections.close_idle())
        print(f"https://{Address(*listener.getsockname()[:2])}", flush=True)
        _tell_systemd(f"READY=1\nSTATUS={status}")
        await stop.wait()

        _tell_systemd("STOPPING=1")
        server.close()
        connections.stop_keeping_alive()
        await _drain(gateway, connections, settings.stop_seconds)
        idle_closer.cancel()


async def _status(gateway: Gateway) -> str:
    """Return `ready`, or the first fault. An upgrade stops the old instance only once the new one is ready."""
    faults = [text for text in (await gateway.health.checks()).values() if text != "ok"]
    return " ".join(faults[0].split()) if faults else "ready"


async def _drain(gateway: Gateway, connections: Connections, seconds: int) -> None:
    """Wait for the requests under way, and then close the consoles, which would never end by themselves."""
    try:
        async with asyncio.timeout(seconds):
            await asyncio.sleep(0.25)  # for those in the middle of their TLS handshake
            while connections.count > gateway.proxy.open_consoles or gateway.context.under_way:
                await asyncio.sleep(0.05)
            await gateway.proxy.close_consoles()
    except TimeoutError:
        log.warning("Stopping with %d connections still open after %d s", connections.count, seconds)


def _listener(settings: Settings) -> socket.socket:
    if os.environ.get("LISTEN_PID") == str(os.getpid()):
        return socket.socket(fileno=_FROM_SYSTEMD)
    address = settings.listen
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(
            address, family=family, reuse_port=settings.reuse_port, dualstack_ipv6=address.host == "::"
        )
    except (OSError, ValueError) as error:
        raise QuotaError(f"it cannot listen on {address}: {error}") from error


def _tell_systemd(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
            notify.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)


def _fit_for_many_connections() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # asyncio gives each TLS connection a buffer of 256 KiB, and a console has two connections.
    asyncio.sslproto.SSLProtocol.max_size = 32 * 1024
    # The event loop must not wait long for the threads that judge a class, nor for collections of what they read.
    sys.setswitchinterval(0.0005)
    gc.freeze()
    gc.set_threshold(20_000)
