# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The gateway's own answers, in the shapes that Proxmox gives each format, so that every client shows them."""

from __future__ import annotations

import html
import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from aiohttp import web

_JSON = "application/json;charset=UTF-8"
_HTML = "text/html;charset=UTF-8"
_LONGEST_REASON = 2000


class HttpError(Exception):
    """The request goes no further. The message is for the caller."""

    def __init__(
        self, status: int, message: str, errors: Mapping[str, str] | None = None, retry_after: int = 1
    ) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.errors = errors  # by parameter
        self.retry_after = retry_after  # in seconds, when there are too many requests


def error_reply(error: HttpError, api_format: str | None) -> web.Response:
    document = {"data": None, "message": error.message + "\n", **({"errors": error.errors} if error.errors else {})}
    # A 401 stays one in every format. The web interface takes it for the end of the session.
    if api_format in ("extjs", "htmljs") and error.status != HTTPStatus.UNAUTHORIZED:
        return _reply({**document, "success": 0, "status": error.status}, api_format)
    reply = _reply(document, "json")
    # Most clients show the reason phrase and nothing else.
    reason = "".join(char if " " <= char <= "~" else "?" for char in " ".join(error.message.split()))
    reply.set_status(error.status, reason[:_LONGEST_REASON])
    if error.status == HTTPStatus.TOO_MANY_REQUESTS:
        reply.headers["Retry-After"] = str(error.retry_after)
    return reply


def data_reply(data: object, api_format: str) -> web.Response:
    return _reply({"data": data} if api_format == "json" else {"data": data, "success": 1}, api_format)


def _reply(document: dict[str, Any], api_format: str) -> web.Response:
    text, content_type = json.dumps(document), _JSON
    if api_format == "htmljs":
        text, content_type = html.escape(text), _HTML
    headers = {"Content-Type": content_type, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return web.Response(body=text.encode(), headers=headers)


def document_in(body: bytes, api_format: str | None) -> dict[str, Any] | None:
    """What a reply of Proxmox's says. None if it is in a format that programs cannot read, or is not Proxmox's."""
    try:
        document = json.loads(html.unescape(body.decode()) if api_format == "htmljs" else body)
    except ValueError:
        return None
    return document if isinstance(document, dict) and "data" in document else None
