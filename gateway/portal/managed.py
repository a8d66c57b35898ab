# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which accounts a caller manages. An admin manages all, and nobody one whose pool their credential may not see."""

from __future__ import annotations

from contextlib import suppress
from http import HTTPStatus
from typing import Final

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._policy.model import Record
from ..proxy.replies import HttpError
from .visit import Visit

FEW_ACCOUNTS: Final = 50
LINK_SECONDS: Final = 60  # among more, how long a new manager may lack the link to the staff's page


def managed_accounts(visit: Visit) -> set[str]:
    quotas, caller = visit.quotas, visit.caller
    visible = {row["poolid"] for row in caller.client.rows("/pools", "poolid")}
    seen = {account for pool, account in quotas.owners.items() if pool in visible}
    if caller.is_admin(visit.cluster):
        return seen
    return {
        record.account for record in quotas.readable(seen) if record.is_managed_by(caller.user, visit.group_members)
    }


def require_managed(visit: Visit, account: str) -> None:
    """Refuse an account that the caller does not manage, without telling whether it exists."""
    pools = (pool for pool, owner in visit.quotas.owners.items() if owner == account)
    if not (_manages_any(visit, visit.quotas.readable([account])) and any(map(visit.caller.may_see, pools))):
        raise HttpError(HTTPStatus.FORBIDDEN, f"{account} is not among the accounts that you manage")


def is_staff(visit: Visit) -> bool:
    """Tell whether to show the link to the staff's page. It takes every record, so one reading serves all visitors."""
    quotas = visit.quotas.unboosted

    def one_for_each_staff() -> list[Record]:
        return [*{(each.managers, each.manager_groups): each for each in quotas.readable(quotas.accounts)}.values()]

    records = visit.recent.get("staff", LINK_SECONDS if len(quotas.accounts) > FEW_ACCOUNTS else 0, one_for_each_staff)
    with suppress(QuotaError):  # the user's own page must not fail for it
        return _manages_any(visit, records)
    return False


def _manages_any(visit: Visit, records: list[Record]) -> bool:
    named = any(record.is_managed_by(visit.caller.user, visit.group_members) for record in records)
    return named or visit.caller.is_admin(visit.cluster)
