# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Warn about accounts and groups that a policy puts over quota, and about templates that it makes unusable."""

from __future__ import annotations

import contextlib
from collections import defaultdict

from ..._core.errors import QuotaError
from ..._core.findings import some
from ..._policy.model import DamagedRecordError, Group, pool_of_media
from ..accounting import retired
from ..accounting.status import account_statuses, group_status
from ..admission.pins import unusable_templates
from ..api.cluster import Cluster
from ..store.published import Published
from ..store.quotas import boosted
from .reconcile import Run


def over_quota(run: Run, *, whole_policy: bool) -> dict[str, list[str]]:
    """Find who is over quota: of those that change, or of the whole policy, which an upgrade may count anew.

    Unknown usage is a warning: a limit can be lowered all the same.
    """
    cluster, new = run.cluster, Published(run.plan[-1].pools)
    changed = {account for account, change in run.changes.items() if change.before != change.after}
    old_groups = _groups(Published(run.plan[0].pools))
    named = set()
    if whole_policy and run.desired.present:
        changed |= run.desired.policy.records.keys()
        named = {group.name for group in run.desired.policy.groups}
    groups = [group for group in _groups(new) if group not in old_groups or group.name in named]
    wanted = changed.union(*(group.members for group in groups))
    busy = {user for pool, user in new.owners.items() if user in wanted and _has_any(cluster, user, pool)}
    if not busy:
        return {}
    statuses = account_statuses(cluster, boosted(cluster, new), busy, groups)
    judged = {account: status for account, status in statuses.items() if account in changed}
    judged |= {f"group {group.name}": group_status(group, statuses, busy) for group in groups}
    run.warnings.extend(
        f"{name}: it is not known whether the limits are exceeded. {status.error}"
        for name, status in judged.items()
        if status.error
    )
    return {name: [v.message for v in status.violations()] for name, status in judged.items() if status.over_quota}


def template_warnings(run: Run) -> list[str]:
    """Warn of templates that cannot be cloned: once for each reason, however many accounts it concerns."""
    accounts = defaultdict(list)
    for record in run.desired.policy.records.values():
        with contextlib.suppress(QuotaError):  # the audit reports a template that cannot be read
            for _vmid, why in unusable_templates(run.cluster, record):
                accounts[why].append(record.account)
    return [f"{some(names)}: {why}" for why, names in accounts.items()]


def _has_any(cluster: Cluster, account: str, pool: str) -> bool:
    """Whether it has guests, or may have what counts without one: backups of deleted guests, and uploads."""
    with contextlib.suppress(QuotaError):
        if retired.vmids_of(cluster, account) or pool in map(pool_of_media, cluster.storages):
            return True
    return bool(cluster.members(pool))


def _groups(published: Published) -> tuple[Group, ...]:
    with contextlib.suppress(DamagedRecordError):
        return published.groups
    return ()
