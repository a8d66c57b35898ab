"""A reply in each of the API's formats (PVE::APIServer::Formatter)."""

import html
import json
from typing import NamedTuple

JSON_TYPE, HTML_TYPE = "application/json;charset=UTF-8", "text/html;charset=UTF-8"
FORMATS = {
    "json": JSON_TYPE,
    "extjs": JSON_TYPE,
    "htmljs": HTML_TYPE,
    "html": HTML_TYPE,
    "spiceconfig": "application/x-virt-viewer;charset=UTF-8",
    "png": "image/png",
}


class Response(NamedTuple):
    status: int
    reason: str
    body: bytes = b""
    content_type: str | None = None


def plain_error(status, text):
    """From pveproxy itself, before it knows the format."""
    return Response(status, text, text.encode())


def formatted(reply, name):
    refused_early = reply.status == 401 and reply.reason != "authentication failure"
    if refused_early or reply.status > 590 or reply.reason.startswith("RPCEnvironment"):
        return Response(reply.status, reply.reason, b"", JSON_TYPE)
    status, reason, failed = reply.status, reply.reason, reply.status != 200
    document = {"data": reply.data}
    if failed:
        document["message"] = reason if status == 501 else reason + "\n"
    if reply.errors:
        document["errors"] = reply.errors
    if total := getattr(reply.data, "total", 0):
        document["total"] = total
    if name in ("extjs", "htmljs"):
        document["success"] = int(not failed)
        if failed:  # The code of a PVE::Exception has become text by now.
            document["status"] = status if status >= 500 else str(status)
        status, reason = 200, "OK"
    text = json.dumps(document, separators=(",", ":"), ensure_ascii=False)
    bodies = {"json": text, "extjs": text, "htmljs": html.escape(text), "html": f"<pre>{html.escape(text)}</pre>"}
    return Response(status, reason, bodies.get(name, "").encode(), FORMATS[name])
