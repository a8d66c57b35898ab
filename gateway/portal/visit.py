# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a handler is given, and the two ways in which it answers: a page or JSON."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from importlib.resources import files
from typing import Final, NamedTuple, TypeVar

from aiohttp import web
from jinja2 import Environment, FunctionLoader, StrictUndefined

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._host.audit_log import AuditWriter
from ...plugins.module_utils._pve.api.client import Client
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._report.text import visible
from ..admission.callers import Caller
from ..admission.workers import Workers
from ..proxy.replies import HttpError
from .recent import Recent

PREFIX: Final = "/userquota"
_HEADERS: Final = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}
_T = TypeVar("_T")


@dataclass(frozen=True)
class Visit:
    """A request whose login Proxmox has accepted, and its CSRF token too unless it only reads."""

    request: web.BaseRequest
    in_path: Mapping[str, str]  # what stands for each `{name}` of the route
    body: bytes
    caller: Caller
    client: Client  # with the gateway's own rights
    workers: Workers
    recent: Recent
    audit: AuditWriter

    async def run(self, work: Callable[[Cluster, Caller], _T]) -> _T:
        """Run code that blocks, on a new reading of the cluster by the gateway's own token."""
        try:
            return await self.workers.run(self.caller.user, lambda: work(Cluster(self.client), self.caller))
        except QuotaError as error:
            raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from error


class Route(NamedTuple):
    method: str
    path: str  # beneath PREFIX. A failure is JSON beneath `/api/`, and a page elsewhere
    handler: Callable[[Visit], Awaitable[web.Response]]


def read_file(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


_JINJA: Final = Environment(
    loader=FunctionLoader(lambda name: read_file(f"templates/{name}")),
    autoescape=True,
    finalize=lambda value: value if hasattr(value, "__html__") else visible(value),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def page_reply(template: str, status: int = HTTPStatus.OK, /, **values: object) -> web.Response:
    text = _JINJA.get_template(template).render(**values)
    return web.Response(status=status, text=text, content_type="text/html", headers=_HEADERS)


def json_reply(document: object, status: int = HTTPStatus.OK) -> web.Response:
    return web.json_response(document, status=status, headers=_HEADERS)
