# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The gateway's own answers, in the shapes that Proxmox gives each format, so that every client shows them."""

from __future__ import annotations

import html
import json
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from aiohttp import web

_JSON = "application/json;charset=UTF-8"
_HTML = "text/html;charset=UTF-8"
_LONGEST_REASON = 2000


@dataclass(eq=False)
class HttpError(Exception):
    """The request goes no further. The message is for the caller."""

    status: int
    message: str
    errors: Mapping[str, str] | None = None  # by parameter
    verdict: str | None = None
    retry_after: int | None = None  # in seconds

    def __str__(self) -> str:
        return self.message


def error_reply(error: HttpError, api_format: str | None) -> web.Response:
    document: dict[str, Any] = {"data": None, "message": error.message + "\n", "verdict": error.verdict}
    document |= {"errors": error.errors} if error.errors else {}
    # A 401 stays one in every format. The web interface takes it for the end of the session.
    if api_format in ("extjs", "htmljs") and error.status != HTTPStatus.UNAUTHORIZED:
        return _reply({**document, "success": 0, "status": error.status}, api_format)
    reply = _reply(document, "json")
    # Most clients show the reason phrase and nothing else.
    reason = "".join(char if " " <= char <= "~" else "?" for char in " ".join(error.message.split()))
    reply.set_status(error.status, reason[:_LONGEST_REASON])
    if error.retry_after:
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


def document_in(reply: web.StreamResponse, api_format: str | None) -> dict[str, Any]:
    """Parse a reply of Proxmox's. Return {} if it was streamed, is not Proxmox's, or is not in a JSON format."""
    if not (isinstance(reply, web.Response) and isinstance(reply.body, bytes)):
        return {}
    try:
        document = json.loads(html.unescape(reply.body.decode()) if api_format == "htmljs" else reply.body)
    except ValueError:
        return {}
    return document if isinstance(document, dict) and "data" in document else {}


def outcome_of(reply: web.StreamResponse, api_format: str | None) -> tuple[int, str]:
    """Return the status and message that Proxmox meant. The web interface's formats give every error as a 200."""
    document = document_in(reply, api_format)
    return int(document.get("status") or reply.status), str(document.get("message") or reply.reason)


def leaves_outcome_open(status: int) -> bool:
    """Tell whether Proxmox may act on a call despite this error. 595 and 596 come from a node that lost sight of it."""
    return status > HTTPStatus.NOT_IMPLEMENTED


def task_in(reply: web.StreamResponse, api_format: str | None) -> str | None:
    """Return the id of the task that Proxmox started, if its reply names one."""
    data = document_in(reply, api_format).get("data")
    return data if isinstance(data, str) and data.startswith("UPID:") else None
