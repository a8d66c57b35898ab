# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which accounts a caller manages. An admin manages all, and nobody one whose pool their credential may not see."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Final

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._policy.given_boosts import GivenBoost
from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.store import boosts
from ...plugins.module_utils._pve.store.quotas import group_members, quotas_for
from ..admission.callers import Caller
from ..admission.guarded_call import is_admin
from ..proxy.replies import HttpError
from .recent import Recent

FEW_ACCOUNTS: Final = 50
LINK_SECONDS: Final = 60  # among more, how long a new manager may lack the link to the staff's page


def managed_accounts(cluster: Cluster, caller: Caller) -> set[str]:
    quotas = quotas_for(cluster, None)
    visible = {row["poolid"] for row in caller.client.rows("/pools", "poolid")}
    seen = {account for pool, account in quotas.owners.items() if pool in visible}
    if is_admin(cluster, caller):
        return seen
    members = partial(group_members, cluster)
    return {record.account for record in quotas.readable(seen) if record.is_managed_by(caller.user, members)}


def require_managed(cluster: Cluster, caller: Caller, account: str) -> None:
    """Refuse an account that the caller does not manage, without telling whether it exists."""
    quotas, members = quotas_for(cluster, None), partial(group_members, cluster)
    manages = any(record.is_managed_by(caller.user, members) for record in quotas.readable([account]))
    pools = (pool for pool, owner in quotas.owners.items() if owner == account)
    if not ((manages or is_admin(cluster, caller)) and any(map(caller.may_see, pools))):
        raise HttpError(HTTPStatus.FORBIDDEN, f"{account} is not among the accounts that you manage")


def managed_record(cluster: Cluster, caller: Caller, account: str) -> Record:
    """Return a managed account's record as the policy has it, without any boost added."""
    require_managed(cluster, caller, account)
    record = quotas_for(cluster, None).unboosted.record(account)
    assert record  # it has a pool
    return record


def given_to(cluster: Cluster, record: Record) -> list[GivenBoost]:
    return [each.given(record.pool) for each in boosts.of_account(cluster, record.account)]


def is_staff(cluster: Cluster, caller: Caller, recent: Recent) -> bool:
    """Whether to show the link. It takes every record, so one reading serves all visitors."""
    quotas = quotas_for(cluster, None).unboosted

    def one_for_each_staff() -> list[Record]:
        return [*{(each.managers, each.manager_groups): each for each in quotas.readable(quotas.accounts)}.values()]

    records = recent.get("staff", LINK_SECONDS if len(quotas.accounts) > FEW_ACCOUNTS else 0, one_for_each_staff)
    members = partial(group_members, cluster)
    with suppress(QuotaError):  # the user's own page must not fail for it
        return any(record.is_managed_by(caller.user, members) for record in records) or is_admin(cluster, caller)
    return False
