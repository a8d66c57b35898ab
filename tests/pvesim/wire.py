"""One HTTPS connection, handled as pveproxy would."""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, unquote

from . import latency
from .cluster import Reply
from .errors import LOCK_TIMEOUT, NO_QUORUM
from .formats import split_token
from .routing import TREE

PREFIX = "/api2/json"
IDLE_SECONDS = 5
REQUESTS_PER_CONNECTION = 100
MAX_BODY = 512 * 1024
TOO_LARGE = "for data too large"
HTML = b"<!DOCTYPE html>\n<html><head><title>Sign in</title></head><body>Please sign in.</body></html>\n"
_TIMED_OUT = Reply(596, "Connection timed out")
_INJECTED = {
    "500": Reply(500, "Internal Server Error"),
    "595": Reply(595, "No route to host"),
    "596-applied": _TIMED_OUT,
    "596-lost": _TIMED_OUT,
    "html": Reply(200, "OK"),
}
_LOCK_ERRORS = {"lock-timeout": LOCK_TIMEOUT, "no-quorum": NO_QUORUM}


@dataclass
class Request:
    method: str
    path: str
    params: dict
    identity: str | None = None
    status: int | None = None  # None if no reply was sent


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = IDLE_SECONDS
    served = 0

    def log_message(self, *_):
        """The server keeps its own log."""

    def serve(self):
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, unquote(path).removeprefix(PREFIX), {})
        refusal = self._read_params(request, query, body) or self._authenticate(request)
        fault = self.server.fault_for(request)
        reply = None
        if fault in (None, "596-applied", "drop-applied", "truncated"):
            reply = refusal or self._apply(request)
        if fault in _LOCK_ERRORS:
            reply = _lock_error(request, _LOCK_ERRORS[fault])
        reply = None if fault == "drop-applied" else _INJECTED.get(fault, reply)
        request.status = reply and reply.status
        self.server.record(request)
        if reply:
            self._send(reply, fault)
            return
        self.close_connection = True
        if fault == "timeout":
            self.connection.settimeout(None)
            with suppress(OSError):
                self.rfile.read()

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def _read_params(self, request, query, body):
        if len(body) > MAX_BODY:
            return Reply(501, TOO_LARGE)
        if body and request.method in ("GET", "DELETE"):
            return Reply(501, f"Unexpected content for method '{request.method}'")
        is_json = self.headers.get_content_type() == "application/json"
        try:
            form = parse_qs(query if is_json else f"{query}&{body.decode()}", keep_blank_values=True)
            request.params = {name: values[0] if len(values) == 1 else values for name, values in form.items()}
            for name, value in dict(json.loads(body) if is_json and body else {}).items():
                request.params[name] = int(value) if isinstance(value, bool) else value
        except (TypeError, ValueError):
            return Reply(400, "unable to parse request body")
        return None

    def _authenticate(self, request):
        """Set the request's identity, or return the refusal."""
        cluster = self.server.cluster
        route, _ = TREE.find(request.method, request.path)
        token = re.match(r"PVEAPIToken[= ](.*)", self.headers.get("Authorization", ""))
        cookie = re.search(r"PVEAuthCookie=([^;]*)", self.headers.get("Cookie", ""))
        if (route and route.public) or not (token or cookie):
            return None
        if token:
            identity, _, secret = unquote(token[1]).rpartition("=")
            userid, name = split_token(identity)
            known = userid in cluster.config.users and cluster.config.users[userid].tokens.get(name)
            request.identity = identity if known and known.secret == secret else None
        else:
            request.identity, csrf = cluster.tickets.get(unquote(cookie[1]), (None, None))
            if csrf and request.method != "GET" and self.headers.get("CSRFPreventionToken") != csrf:
                return Reply(401, "Permission denied - invalid csrf token")
        return None if request.identity else Reply(401, "Authentication failed!")

    def _apply(self, request):
        cluster, delays = self.server.cluster, self.server.latency
        arguments = request.method, request.path, request.params, request.identity
        if not delays:
            return cluster.handle(*arguments)
        route, _ = TREE.find(request.method, request.path)
        if request.method == "GET" or route is None or route.public:
            delays.read()
            return cluster.handle(*arguments)
        with delays.write(cluster.config.size if route.writes and route.writes[0] == "user_cfg" else 0) as in_time:
            return cluster.handle(*arguments) if in_time else _lock_error(request, LOCK_TIMEOUT)

    def _send(self, reply, fault):
        if reply.status == 401 and self.server.latency:
            time.sleep(latency.REFUSED_LOGIN)
        self.served += 1
        self.close_connection |= reply.status >= 400 or self.served == REQUESTS_PER_CONNECTION
        body = HTML if fault == "html" else _body(reply)
        reason = reply.reason.partition("\n")[0]
        head = (
            f"HTTP/1.1 {reply.status} {reason}\r\n"
            "Server: pve-api-daemon/3.0\r\n"
            f"Content-Type: {'text/html' if fault == 'html' else 'application/json'};charset=UTF-8\r\n"
            f"Content-Length: {len(body)}\r\n"
            f"Connection: {'close' if self.close_connection else 'Keep-Alive'}\r\n\r\n"
        )
        if fault == "truncated":
            body, self.close_connection = body[: len(body) // 2], True
        self.wfile.write(head.encode() + body)


def _lock_error(request, cause):
    route, _ = TREE.find(request.method, request.path)
    file, failure = (route and route.writes) or ("user_cfg", None)
    return Reply(500, (f"{failure}: " if failure else "") + f"cfs-lock 'file-{file}' error: {cause}")


def _body(reply):
    # These come from the proxy itself, not from the API behind it.
    if reply.reason == TOO_LARGE:
        return TOO_LARGE.encode()
    refused_early = reply.status == 401 and reply.reason != "authentication failure"
    if refused_early or reply.status > 590 or reply.reason.startswith("RPCEnvironment"):
        return b""
    body = {"data": reply.data}
    if reply.status != 200:
        body["message"] = reply.reason + "\n"
    if reply.errors:
        body["errors"] = reply.errors
    if total := getattr(reply.data, "total", 0):
        body["total"] = total
    return json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode()
