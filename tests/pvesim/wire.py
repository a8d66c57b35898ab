"""One HTTPS connection, handled as pveproxy would."""

import gzip
import re
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote

from . import console, latency, reading
from .cluster import Reply
from .errors import LOCK_TIMEOUT, NO_QUORUM
from .formats import split_token
from .formatters import FORMATS, HTML_TYPE, Response, formatted, plain_error
from .routing import TREE

IDLE_SECONDS = 5
REQUESTS_PER_CONNECTION = 100
MAX_BODY = 512 * 1024
MAX_BODY_BEFORE_8_4 = 64 * 1024
COMPRESS_ABOVE = 1024
HTML = b"<!DOCTYPE html>\n<html><head><title>Sign in</title></head><body>Please sign in.</body></html>\n"
START_PAGE = Path(__file__).with_name("start_page.html")
_UPLOAD = re.compile(r"/nodes/[^/]+/storage/[^/]+/upload")
_TIMED_OUT = Reply(596, "Connection timed out")
_INJECTED = {
    "500": Reply(500, "Internal Server Error"),
    "595": Reply(595, "No route to host"),
    "596-applied": _TIMED_OUT,
    "596-lost": _TIMED_OUT,
    "html": Response(200, "OK", HTML, HTML_TYPE),
}
_LOCK_ERRORS = {"lock-timeout": LOCK_TIMEOUT, "no-quorum": NO_QUORUM}


@dataclass
class Request:
    method: str
    path: str
    params: dict
    identity: str | None = None
    status: int | None = None  # the API's own, also where the format turns it into 200; None if no reply was sent
    headers: object = field(default=None, repr=False, compare=False)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = IDLE_SECONDS
    served = 0

    def log_message(self, *_):
        """The server keeps its own log."""

    def serve(self):
        path, _, query = self.path.partition("#")[0].partition("?")
        path = unquote(path)
        format_name, route = reading.split_path(path)
        if response := self._outside_the_api(path, format_name, route):
            self.rfile.read(min(int(self.headers.get("Content-Length", 0)), MAX_BODY))
            self._send(response)
            return
        request = Request(self.command, route, {}, headers=self.headers)
        unreadable = self._read_params(request, query)
        refusal = self._authenticate(request) or unreadable
        fault = self.server.fault_for(request)
        reply = None
        if fault in (None, "596-applied", "drop-applied", "truncated"):
            reply = refusal or self._apply(request)
        if fault in _LOCK_ERRORS:
            reply = _lock_error(request, _LOCK_ERRORS[fault])
        reply = None if fault == "drop-applied" else _INJECTED.get(fault, reply)
        request.status = reply and reply.status
        self.server.record(request)
        if request.status == 200 and self.headers.get("Upgrade") and path.endswith("websocket"):
            self._take_over()
            console.echo(self.headers, self.rfile, self.wfile)
        elif reply:
            self._send(reply if isinstance(reply, Response) else formatted(reply, format_name), fault)
        else:
            self._take_over()
            if fault == "timeout":
                with suppress(OSError):
                    self.rfile.read()

    do_GET = do_POST = do_PUT = do_DELETE = do_PATCH = do_HEAD = do_OPTIONS = serve

    def _take_over(self):
        self.close_connection = True
        self.connection.settimeout(None)

    def _outside_the_api(self, path, format_name, route):
        """The answer to a request that reaches no endpoint."""
        if self.command not in ("GET", "POST", "PUT", "DELETE"):
            return Response(501, f"method '{self.command}' not available")
        if "Transfer-Encoding" in self.headers:
            return plain_error(501, "chunked transfer encoding not supported")
        if not self.path.startswith("/"):
            return plain_error(400, "invalid proxy uri")
        if (self.command, path) == ("GET", "/"):
            return Response(200, "OK", START_PAGE.read_bytes(), "text/html; charset=utf-8")
        if not path.startswith("/api2"):
            return plain_error(500, f"no such file '{path}'")
        if format_name not in FORMATS:
            return plain_error(501, f"no formatter for uri {route}, {format_name}" if format_name else "no such uri")
        return None

    def _read_params(self, request, query):
        """Set the request's parameters, or return the refusal."""
        length, content_type = int(self.headers.get("Content-Length", 0)), self.headers.get("Content-Type")
        media = reading.media_type(content_type)
        try:
            if length and media == reading.MULTIPART and _is_upload(request):
                request.params = self._read_upload(length)
            else:
                body = self.rfile.read(length)
                if length and request.method in ("GET", "DELETE"):
                    return plain_error(501, f"Unexpected content for method '{request.method}'")
                if length > (MAX_BODY if self.server.cluster.release >= (8, 4) else MAX_BODY_BEFORE_8_4):
                    return plain_error(501, "for data too large")
                if length and media not in ("", reading.FORM, reading.JSON):
                    return plain_error(506, f"upload 'Content-Type '{content_type}' not implemented")
                request.params = reading.body_params(body, media) if body else {}
        except (AttributeError, ValueError):
            return Reply(400, "unable to parse request body")
        request.params |= reading.form(query)
        request.params.pop("_dc", None)
        return None

    def _read_upload(self, length):
        params, size = reading.upload(self.rfile, length, self.headers.get_boundary())
        name = f"/var/tmp/pveupload-{secrets.token_hex(16)}"
        self.server.cluster.uploads[name] = size
        self.close_connection = True
        return {**params, "tmpfilename": name}

    def _authenticate(self, request):
        """Set the request's identity, or return the refusal."""
        cluster = self.server.cluster
        route, _ = TREE.find(request.method, request.path)
        ticket, token = reading.credential(self.headers)
        if (route and route.public) or not (token or ticket):
            return None
        if token:
            identity, _, secret = token.rpartition("=")
            userid, name = split_token(identity)
            known = userid in cluster.config.users and cluster.config.users[userid].tokens.get(name)
            request.identity = identity if known and known.secret == secret else None
        else:
            request.identity, csrf = cluster.tickets.get(ticket, (None, None))
            needs_csrf = csrf and request.method != "GET" and not _is_upload(request)
            # A token is signed for a user and not for a ticket, so that of any login of theirs will do.
            if needs_csrf and (request.identity, self.headers.get("CSRFPreventionToken")) not in [
                *cluster.tickets.values()
            ]:
                return Reply(401, "Permission denied - invalid csrf token")
        return None if request.identity else Reply(401, "Authentication failed!")

    def _apply(self, request):
        cluster, delays = self.server.cluster, self.server.latency
        arguments = request.method, request.path, request.params, request.identity
        if not delays:
            return cluster.handle(*arguments)
        try:
            return delays.answer(cluster, TREE.find(request.method, request.path)[0], arguments)
        except latency.ProxyTimeoutError:
            return _TIMED_OUT
        except latency.LockTimeoutError:
            return _lock_error(request, LOCK_TIMEOUT)

    def _send(self, response, fault=None):
        if response.status == 401 and self.server.latency:
            time.sleep(latency.REFUSED_LOGIN)
        self.served += 1
        self.close_connection |= response.status >= 400 or self.served == REQUESTS_PER_CONNECTION
        body, reason = response.body, response.reason.partition("\n")[0]
        if self.server.behind_proxy:
            reason = self.responses.get(response.status, [""])[0]
        head = [f"HTTP/1.1 {response.status} {reason}", "Server: pve-api-daemon/3.0"]
        head += [f"Content-Type: {response.content_type}"] if response.content_type else []
        # pveproxy compresses every long reply. Here it is only pages, which spares the tests' time.
        is_page = (response.content_type or "").startswith("text/html")
        if is_page and len(body) > COMPRESS_ABOVE and "gzip" in self.headers.get("Accept-Encoding", ""):
            body = gzip.compress(body)
            head.append("Content-Encoding: gzip")
        head += [f"Content-Length: {len(body)}", f"Connection: {'close' if self.close_connection else 'Keep-Alive'}"]
        if fault == "truncated":
            body, self.close_connection = body[: len(body) // 2], True
        self.wfile.write("\r\n".join([*head, "", ""]).encode() + body)


def _is_upload(request):
    return request.method == "POST" and _UPLOAD.fullmatch(request.path)


def _lock_error(request, cause):
    route, _ = TREE.find(request.method, request.path)
    file, failure = (route and route.writes) or ("user_cfg", None)
    return Reply(500, (f"{failure}: " if failure else "") + f"cfs-lock 'file-{file}' error: {cause}")
