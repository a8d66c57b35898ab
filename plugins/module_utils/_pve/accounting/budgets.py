# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The budgets that a request must fit: the user's own, their groups', and the capacity of nodes."""

from __future__ import annotations

from collections.abc import Iterable

from ..._core.amounts import MILLI, add
from ..._core.capacity import HostSettings, load_on
from ..._core.errors import UnknownUsageError
from ..._core.meters import Limits
from ..._core.rule import Budget
from ..._policy.model import DamagedRecordError, Group, Quotas, Record
from ..access.directory import may_hide_guests
from ..api.cluster import Cluster
from ..api.observation import once
from ..api.running import sizes_on
from ..store import host_settings
from ..store.published import published_in
from .status import QuotaStatus, combined, read_statuses
from .usage import Depth


@once
def own_budget(cluster: Cluster, quotas: Quotas, account: str, depth: Depth) -> Budget:
    """Read the budget of an account that has a record."""
    (status,) = _known(cluster, _records_of(cluster, quotas, account), quotas.groups, depth)
    return Budget(status.quota.limits if status.quota else Limits(), status.summed, [account], status.parts)


@once
def group_budget(cluster: Cluster, quotas: Quotas, name: str, depth: Depth) -> Budget:
    group = next(group for group in quotas.groups if group.name == name)
    records = [record for user in group.members for record in _records_of(cluster, quotas, user)]
    status = combined(group, _known(cluster, records, quotas.groups, depth, group))
    return Budget(group.limits, status.summed, frozenset(group.members), status.parts, group.name)


def _known(
    cluster: Cluster, records: list[Record], groups: Iterable[Group], depth: Depth, shared: Group | None = None
) -> list[QuotaStatus]:
    """Read these accounts' usage, and fail if any of it is unknown."""
    statuses = read_statuses(cluster, [(record, depth) for record in records], groups, confirm=may_hide_guests(cluster))
    for status in statuses:
        failure = status.failure or next(iter(status.unread.values()), None)
        if failure and shared:
            whose = f"The budget of group {shared.name} counts the guests of {status.name}, whose usage is not known"
            raise UnknownUsageError(f"{whose}: {failure}") from failure
        if failure:
            raise failure
    return statuses


def _records_of(cluster: Cluster, quotas: Quotas, user: str) -> list[Record]:
    """A group member's record. For a damaged one, a stand-in with their pool, so that the others can go on."""
    try:
        return [record] if (record := quotas.record(user)) else []
    except DamagedRecordError:
        pools = [pool for pool, owner in published_in(cluster).owners.items() if owner == user]
        if not pools:
            raise
        return [Record(user, pool, Limits(), {}, storages=(pool,)) for pool in pools]


@once
def capacity(cluster: Cluster, node: str) -> Budget | None:
    """A node's capacity. None until it has host settings."""
    settings = host_settings.read(cluster.comments, node)
    return node_budget(cluster, node, settings) if settings else None


def node_budget(cluster: Cluster, node: str, settings: HostSettings) -> Budget:
    """A node's capacity, used by every guest that runs there, whoever's it is."""
    cpus, memory = cluster.size_of(node)
    parts = {str(vmid): load_on(node, size.cpus * MILLI, size.memory) for vmid, size in sizes_on(cluster, node).items()}
    return Budget(settings.capacity(node, cpus, memory), add(parts.values()), None, parts)
