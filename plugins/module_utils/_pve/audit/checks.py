# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Every check of the audit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

from ..._core.findings import Finding
from . import (
    access,
    backups,
    bridges,
    dates,
    excess_grants,
    guests,
    holds,
    limits,
    nodes,
    pools,
    realms,
    storages,
    volumes,
)
from .findings import Skipped, by_cause, checked
from .view import View

Check: TypeAlias = Callable[[View], Iterator[Finding | Skipped]]

_OF_ACCOUNTS: dict[str, Check] = {
    "limits": limits.over_quota,
    "records": limits.unknown_usage,
    "maintenance": nodes.nodes_in_maintenance,
    "pins": limits.outside_pins,
    "expiry dates": dates.expiries,
    "boosts": dates.ending_boosts,
    "guests' bounds": guests.unbounded,
    "disk sizes": guests.size_mismatches,
    "locks": guests.stale_locks,
    "volumes": volumes.orphans,
    "sub-pools": pools.sub_pools,
    "private storages": storages.missing_storages,
    "hard caps": storages.hard_caps,
    "shared storages": storages.shared_storages,
    "holds": holds.stale_holds,
    "missing ACLs": access.missing_grants,
    "bridges": bridges.missing_bridges,
    "templates' NICs": bridges.templates_outside_pins,
    "grants beyond a record": excess_grants.wide_grants,
    "names in two realms": realms.duplicate_names,
    "what ACLs hide": access.hidden_by_acls,
}
_OF_THE_CLUSTER: dict[str, Check] = {
    "guests' pools": pools.guests_without_pool,
    "pools": pools.pools_without_record,
    "pools that people use": pools.pools_in_use_without_record,
    "backups": backups.orphans,
    "users with no record": excess_grants.allocators_without_record,
    "the nodes' capacity": nodes.nearly_full,
    "host settings": nodes.lost_host_settings,
    "the UQ roles": access.edited_roles,
    "the size of user.cfg": access.user_cfg_size,
    "OIDC realms": realms.username_claims,
}


def audit(view: View) -> list[Finding]:
    """Run every check. Accounts' findings stay apart, so one can be accepted before those of a cause are merged."""
    checks = _OF_ACCOUNTS | _OF_THE_CLUSTER if view.whole else _OF_ACCOUNTS
    results = [result for what, check in checks.items() for result in checked(what, check(view))]
    findings = (each for each in results if isinstance(each, Finding) and (view.whole or each.user in view.accounts))
    return [*findings, *by_cause(each for each in results if isinstance(each, Skipped))]
