"""Serves a cluster over HTTPS on the loopback address."""

import socket
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from .certificate import tls_context
from .latency import CONNECT, MODELS
from .wire import Handler

HOST = "127.0.0.1"
HANDSHAKE_SECONDS = 60


class Server:
    def __init__(self, cluster, port=0, request_log=None, latency=None):
        self.cluster = cluster
        self.port = port
        self.latency = MODELS[latency]() if latency else None
        self.behind_proxy = False  # a reverse proxy puts the standard reason phrase in place of Proxmox's
        self.ca_path = None
        self.requests = []
        self.faults = []
        self._request_log = request_log
        self._mutex = threading.Lock()
        self._connections = {}

    def __enter__(self):
        with ExitStack() as stack:
            self._tls, certificate = tls_context(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            self.ca_path = str(certificate)
            # Appending lets a reader empty the log while the server runs.
            self._log = self._request_log and stack.enter_context(Path(self._request_log).open("a", buffering=1))
            self._listener = stack.enter_context(socket.create_server((HOST, self.port), backlog=1024))
            self._cleanup = stack.pop_all()
        self.port = self._listener.getsockname()[1]
        self._stopping = False
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *_):
        self._stopping = True
        socket.create_connection((HOST, self.port)).close()  # wakes the accepting thread
        self._acceptor.join()
        for connection, thread in self._connections.copy().items():
            with suppress(OSError):
                # Not the TLS socket's own method, which would unwrap it under the thread that reads it.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
            thread.join()
        self._cleanup.close()

    def fault_for(self, request):
        with self._mutex:
            due = [fault for fault in self.faults if fault.is_due(request.method, request.path)]
            if not due:
                return None
            due[0].fired += 1
            return due[0].kind

    def record(self, request):
        with self._mutex:
            self.requests.append(request)
            if self._log:
                self._log.write(f"{request.method} {request.path} {request.status or '-'} {request.identity or '-'}\n")

    def _accept(self):
        while True:
            plain, address = self._listener.accept()
            if self._stopping:
                plain.close()
                return
            # A client that has already gone must not stop the server.
            with suppress(OSError), plain:
                plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection = self._tls.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
                thread = threading.Thread(target=self._converse, args=(connection, address), daemon=True)
                self._connections[connection] = thread
                thread.start()

    def _converse(self, connection, address):
        try:
            with suppress(OSError), connection:
                if self.latency:
                    time.sleep(CONNECT)
                connection.settimeout(HANDSHAKE_SECONDS)
                connection.do_handshake()
                Handler(connection, address, self)
        finally:
            del self._connections[connection]
