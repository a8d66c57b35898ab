# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The caller's own page, the same as JSON, and the button in Proxmox's interface that leads there."""

from __future__ import annotations

import contextlib
from functools import partial
from typing import Final

from aiohttp import web

from ...plugins.module_utils._policy.model import DamagedRecordError
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.audit.info import accounts_in
from ...plugins.module_utils._pve.audit.view import View
from ...plugins.module_utils._pve.store.quotas import group_members, quotas_for
from ...plugins.module_utils._report.document import by_kind
from ...plugins.module_utils._report.model import Owner, Report
from ..admission.callers import Caller
from .visit import PREFIX, Route, Visit, json_reply, page_reply


def with_button(html: bytes) -> bytes:
    return html.replace(b"</head>", f'<script src="{PREFIX}/button.js" defer></script></head>'.encode(), 1)


async def page(visit: Visit) -> web.Response:
    return await visit.run(_page)


async def me(visit: Visit) -> web.Response:
    return json_reply(by_kind(await visit.run(_accounts), ("user", "project")))


def _page(cluster: Cluster, caller: Caller) -> web.Response:
    accounts = Report(_accounts(cluster, caller), []).accounts
    return page_reply("my_quota.html.j2", user=caller.user, accounts=accounts, today=cluster.today)


def _accounts(cluster: Cluster, caller: Caller) -> list[Owner]:
    """The caller's own and their projects', if this credential may see their pools."""
    quotas = quotas_for(cluster, None)
    theirs = {caller.user}
    for project in quotas.projects:
        with contextlib.suppress(DamagedRecordError):  # it does not say who its members are
            if (record := quotas.record(project)) and record.includes(caller.user, partial(group_members, cluster)):
                theirs.add(project)
    seen = {account for pool, account in quotas.owners.items() if account in theirs and caller.may_see(pool)}
    return accounts_in(View(cluster, quotas, seen))


ROUTES: Final = (Route("GET", "", page), Route("GET", "/", page), Route("GET", "/api/me", me))
