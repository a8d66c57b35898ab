# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The requests that the gateway answers itself. Each of `ROUTES` passes the one check of login and CSRF token."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from http import HTTPStatus
from typing import Any, Final, NamedTuple

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._host.audit_log import AuditWriter
from ...plugins.module_utils._pve.api.client import Client
from ...plugins.module_utils._pve.api.cluster import Cluster
from ..admission.callers import Credential, confirm
from ..admission.workers import Workers
from ..proxy.relay import LARGEST_BODY, read_body
from ..proxy.replies import HttpError
from ..proxy.upstream import Upstream
from . import backups, boosts, leases, my_quota, staff
from .recent import Recent
from .visit import PREFIX, Visit, page_reply, read_file


class Route(NamedTuple):
    method: str
    path: str  # beneath PREFIX. A failure is JSON beneath `/api/`, and a page elsewhere
    handler: Callable[[Visit], web.Response]  # it runs in a thread, and so may block


ROUTES: Final = (
    Route("GET", "", my_quota.page),
    Route("GET", "/", my_quota.page),
    Route("GET", "/api/me", my_quota.me),
    Route("GET", "/api/state", my_quota.state),
    Route("GET", "/api/backups", backups.listing),
    Route("DELETE", "/api/backups/{volid:.+}", backups.remove),
    Route("GET", "/staff", staff.page),
    Route("GET", "/staff/", staff.page),
    Route("GET", "/staff/{account:.+}", staff.account_page),
    Route("GET", "/api/managed", staff.listing),
    Route("POST", "/api/boosts", boosts.give),
    Route("DELETE", "/api/boosts/{id}", boosts.end),
    Route("POST", "/api/guests/{vmid:[1-9][0-9]{2,8}}/renew", leases.renew),
)
_ASSETS: Final = {
    "page.css": "text/css",
    **dict.fromkeys(("api.js", "backups.js", "button.js", "leases.js", "staff.js"), "text/javascript"),
}
_READS: Final = ("GET", "HEAD")


class Portal:
    def __init__(
        self, upstream: Upstream, client: Client, workers: Workers, audit: AuditWriter, routes: Iterable[Route] = ROUTES
    ) -> None:
        self._upstream = upstream
        self._client = client
        self._workers = workers
        self._audit = audit
        self._recent = Recent()
        # aiohttp's types assume an Application, which would route Proxmox's paths too.
        self._router: Any = web.UrlDispatcher()
        for route in routes:
            self._add(route.method, route.path, partial(self._after_login, route))
        for name, content_type in _ASSETS.items():
            self.add_public(f"/{name}", partial(_asset, read_file(name), content_type))

    def add_public(self, path: str, handler: Callable[[web.BaseRequest], Awaitable[web.Response]]) -> None:
        """Serve a GET to anyone, with no login."""
        self._add("GET", path, handler)

    def note_write(self, request: web.BaseRequest) -> None:
        """Have the sender's button look again. The name is not confirmed: a false one only costs a reading."""
        if credential := Credential.of(request):
            self._recent.expect_change(credential.user)

    def _add(self, method: str, path: str, handler: Callable[..., Awaitable[web.Response]]) -> None:
        self._router.add_routes([web.route(method, PREFIX + path, handler)])

    async def handle(self, request: web.BaseRequest) -> web.Response:
        match = await self._router.resolve(request)
        if match.http_exception:
            raise HttpError(HTTPStatus.NOT_FOUND, f"no such page: try {PREFIX}/")
        reply: web.Response = await match.handler(request, **match)
        return reply

    async def _after_login(self, route: Route, request: web.BaseRequest, /, **in_path: str) -> web.Response:
        try:
            if (body := await read_body(request)) is None:
                raise HttpError(HTTPStatus.BAD_REQUEST, f"The request's body is larger than {LARGEST_BODY} bytes")
            caller = await confirm(self._upstream, Credential.of(request), writing=request.method not in _READS)
            visit = Visit(request, in_path, body, caller, Cluster(self._client), self._recent, self._audit)
            return await self._run(route, visit)
        except HttpError as error:
            if route.path.startswith("/api/"):
                raise
            return page_reply("failure.html.j2", error.status, error=error)

    async def _run(self, route: Route, visit: Visit) -> web.Response:
        try:
            return await self._workers.run(visit.caller.user, partial(route.handler, visit))
        except QuotaError as error:
            raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from error


async def _asset(text: str, content_type: str, _request: web.BaseRequest) -> web.Response:
    return web.Response(text=text, content_type=content_type)
