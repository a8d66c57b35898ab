# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Who would be over quota under new limits: the audit's accounts, held against a provisioning plan."""

from __future__ import annotations

import contextlib
from collections import defaultdict

from ..._policy.model import DamagedRecordError, Group
from ..._policy.published import Published
from ..api.cluster import Cluster
from ..audit.accounts import group_account, user_accounts


def over_quota(cluster: Cluster, new: Published, changed: set[str], warnings: list[str]) -> dict[str, list[str]]:
    """For the `changed` users, and the groups that change. A limit can be lowered while usage is unknown."""
    old_groups = _groups(Published(cluster.comments))
    groups = [group for group in _groups(new) if group not in old_groups]
    groups_of = defaultdict(list)
    for group in groups:
        for member in group.members:
            groups_of[member].append(group)
    wanted = changed.union(groups_of)
    busy = {user for pool, user in new.owners.items() if user in wanted and cluster.members(pool)}
    if not busy:
        return {}
    accounts = {account.name: account for account in user_accounts(cluster, new, busy, groups_of)}
    judged = {user: account for user, account in accounts.items() if user in changed}
    judged |= {f"group {group.name}": group_account(group, accounts, busy) for group in groups}
    warnings.extend(
        f"{name}: it is not known whether the new limits are exceeded. {account.error}"
        for name, account in judged.items()
        if account.error
    )
    return {name: [v.message for v in account.violations()] for name, account in judged.items() if account.over_quota}


def _groups(published: Published) -> tuple[Group, ...]:
    with contextlib.suppress(DamagedRecordError):
        return published.groups
    return ()
