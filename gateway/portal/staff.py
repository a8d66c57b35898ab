# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The staff's page: the accounts that the caller manages, one of them with its boosts, and the list as JSON."""

from __future__ import annotations

from typing import Final

from aiohttp import web

from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.audit.info import accounts_in
from ...plugins.module_utils._pve.audit.view import View
from ...plugins.module_utils._pve.store.quotas import boost_rules, quotas_for
from ...plugins.module_utils._report.document import by_kind
from ..admission.callers import Caller
from . import staff_words, words
from .boosts import may_end, why_not
from .managed import given_to, managed_accounts, require_managed
from .my_quota import SHARED_SECONDS
from .standing import standings_of
from .visit import Route, Visit, json_reply, page_reply


async def listing(visit: Visit) -> web.Response:
    def read(cluster: Cluster, caller: Caller) -> web.Response:
        view = View(cluster, quotas_for(cluster, None), managed_accounts(cluster, caller))
        return json_reply(by_kind(accounts_in(view), ("user", "project")))

    return await visit.run(read)


async def page(visit: Visit) -> web.Response:
    def read(cluster: Cluster, caller: Caller) -> web.Response:
        standings = standings_of(cluster, managed_accounts(cluster, caller), visit.recent, SHARED_SECONDS)
        return page_reply("staff.html.j2", user=caller.user, policies=staff_words.by_policy(standings))

    return await visit.run(read)


async def account_page(visit: Visit) -> web.Response:
    def read(cluster: Cluster, caller: Caller) -> web.Response:
        account, quotas = visit.in_path["account"], quotas_for(cluster, None)
        require_managed(cluster, caller, account)
        (standing,) = standings_of(cluster, {account}, visit.recent, SHARED_SECONDS)
        form = refusal = None
        for record in quotas.unboosted.readable([account]):
            if not (refusal := why_not(cluster, caller, record)):
                form = staff_words.boost_form(
                    boost_rules(cluster, quotas), caller.user, record, given_to(cluster, record)
                )
        boosts = [(each, each.id and may_end(cluster, caller, each.given_by)) for each in standing.owner.boosts]
        shown = {"standing": standing, "boosts": boosts, "form": form, "refusal": refusal}
        return page_reply("staff_account.html.j2", user=caller.user, words=words, **shown)

    return await visit.run(read)


ROUTES: Final = (
    Route("GET", "/staff", page),
    Route("GET", "/staff/", page),
    Route("GET", "/staff/{account:.+}", account_page),
    Route("GET", "/api/managed", listing),
)
