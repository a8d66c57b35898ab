# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The caller's own page, the same as JSON, and the button in Proxmox's interface that leads there."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from typing import TYPE_CHECKING, Any, TypeVar

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._policy.model import DamagedRecordError
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.quotas import group_members, quotas_for
from ...plugins.module_utils._pve.audit.info import accounts_info
from ..admission.callers import Caller
from ..proxy.replies import HttpError
from . import markup

if TYPE_CHECKING:
    from ..app import Gateway

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
T = TypeVar("T")
_BUTTON = b'<script src="/userquota/button.js" defer></script>'


async def page(gateway: Gateway, request: web.BaseRequest) -> web.StreamResponse:
    try:
        caller = await gateway.caller(request)
        status, text = HTTPStatus.OK.value, await _read(gateway, caller, _page)
    except HttpError as error:
        logged_out = error.status == HTTPStatus.UNAUTHORIZED
        status, text = error.status, markup.logged_out() if logged_out else markup.failure(error.message)
    return web.Response(status=status, text=text, content_type="text/html", headers=_HEADERS)


async def me(gateway: Gateway, request: web.BaseRequest) -> web.StreamResponse:
    accounts = await _read(gateway, await gateway.caller(request), _accounts)
    return web.Response(text=json.dumps(accounts), content_type="application/json", headers=_HEADERS)


async def start_page(gateway: Gateway, request: web.BaseRequest) -> web.StreamResponse:
    """A console is the same page with a query, and gets no button."""
    wanted = gateway.settings.button and "console" not in request.query
    return await gateway.proxy.rewritten(request, lambda html: html.replace(b"</head>", _BUTTON + b"</head>", wanted))


async def asset(name: str, content_type: str, _gateway: Gateway, _request: web.BaseRequest) -> web.StreamResponse:
    return web.Response(text=(files(__package__) / name).read_text("utf-8"), content_type=content_type)


async def _read(gateway: Gateway, caller: Caller, reader: Callable[[Cluster, Caller], T]) -> T:
    try:
        return await gateway.workers.run(caller.user, partial(reader, Cluster(gateway.client), caller))
    except QuotaError as error:
        raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from error


def _page(cluster: Cluster, caller: Caller) -> str:
    return markup.page(caller.user, _accounts(cluster, caller), cluster.today)


def _accounts(cluster: Cluster, caller: Caller) -> dict[str, Any]:
    """The caller's own and their projects', if this credential may see their pools."""
    quotas = quotas_for(cluster, None)
    theirs = {caller.user}
    for project in quotas.projects:
        with contextlib.suppress(DamagedRecordError):  # it does not say who its members are
            if (record := quotas.record(project)) and record.includes(caller.user, partial(group_members, cluster)):
                theirs.add(project)
    visible = {account for pool, account in quotas.owners.items() if account in theirs and caller.may_see(pool)}
    return accounts_info(cluster, quotas, visible)
