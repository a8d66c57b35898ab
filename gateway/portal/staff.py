# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The staff's page: the accounts that the caller manages, one of them with its boosts, and the list as JSON."""

from __future__ import annotations

from aiohttp import web

from ...plugins.module_utils._pve.audit.info import accounts_in
from ...plugins.module_utils._pve.audit.view import View
from ...plugins.module_utils._pve.store.boosts import given_to
from ...plugins.module_utils._report.document import by_kind
from ...plugins.module_utils._report.model import ACCOUNT_KINDS
from . import staff_words, words
from .boosts import may_end, why_cannot_boost
from .managed import managed_accounts, require_managed
from .standing import standings_of
from .visit import Visit, json_reply, page_reply


def listing(visit: Visit) -> web.Response:
    view = View(visit.cluster, visit.quotas, managed_accounts(visit))
    return json_reply(by_kind(accounts_in(view), ACCOUNT_KINDS))


def page(visit: Visit) -> web.Response:
    standings = standings_of(visit, managed_accounts(visit))
    return page_reply("staff.html.j2", user=visit.caller.user, policies=staff_words.by_policy(standings))


def account_page(visit: Visit) -> web.Response:
    account, user = visit.in_path["account"], visit.caller.user
    require_managed(visit, account)
    (standing,) = standings_of(visit, {account})
    form = refusal = None
    for record in visit.quotas.unboosted.readable([account]):
        if not (refusal := why_cannot_boost(visit, record)):
            form = staff_words.boost_form(visit.boost_rules, user, record, given_to(visit.cluster, record))
    boosts = [(each, each.id and may_end(visit, each.given_by)) for each in standing.owner.boosts]
    shown = {"standing": standing, "boosts": boosts, "form": form, "refusal": refusal}
    return page_reply("staff_account.html.j2", user=user, words=words, **shown)
