# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The GET requests that the gateway answers itself."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.admission import holds
from ...plugins.module_utils._pve.api.client import ApiError, Client
from ...plugins.module_utils._pve.api.cluster import Cluster
from . import handlers

if TYPE_CHECKING:
    from ..app import Gateway

PREFIX = "/userquota"


async def health(gateway: Gateway, request: web.BaseRequest) -> web.StreamResponse:
    """`?only=proxmox` is for a load balancer: without its token the gateway still serves all but growth."""
    checks = await asyncio.shield(gateway.shared(check_health))
    healthy = checks["proxmox" if request.query.get("only") == "proxmox" else "token"] == "ok"
    return web.json_response(
        {"status": "ok" if checks["token"] == "ok" else "failing", "mode": gateway.settings.mode, **checks},
        status=HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE,
        headers={"Cache-Control": "no-store"},
    )


def check_health(client: Client) -> dict[str, str]:
    try:
        cluster = Cluster(client)
        cluster.permissions.require({**holds.PRIVILEGES, "/vms/*": ["VM.Audit", "VM.Config.Disk"]}, "admit requests")
        _ = cluster.now
    except QuotaError as error:
        silent = isinstance(error, ApiError) and error.status is None
        return {"proxmox": str(error) if silent else "ok", "token": "not checked" if silent else str(error)}
    return {"proxmox": "ok", "token": "ok"}


async def metrics(gateway: Gateway, _request: web.BaseRequest) -> web.StreamResponse:
    headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    return web.Response(body=gateway.metrics.text().encode(), headers=headers)


# By percent-decoded path. Any other path under PREFIX is a 404, and any outside it is Proxmox's.
PAGES: Mapping[str, Callable[[Gateway, web.BaseRequest], Awaitable[web.StreamResponse]]] = {
    "/": handlers.start_page,
    PREFIX: handlers.page,
    f"{PREFIX}/": handlers.page,
    f"{PREFIX}/api/me": handlers.me,
    f"{PREFIX}/page.css": partial(handlers.asset, "page.css", "text/css"),
    f"{PREFIX}/button.js": partial(handlers.asset, "button.js", "text/javascript"),
    f"{PREFIX}/health": health,
    f"{PREFIX}/metrics": metrics,
}
