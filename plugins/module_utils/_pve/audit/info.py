# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What `quota_info` returns on Proxmox: accounts, groups, nodes and findings."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from ..._core.amounts import UNLIMITED
from ..._core.dimensions import CORES, DIMENSIONS, DISK, INSTANCES, MEMORY, usage_document
from ..._core.findings import Review, summarised
from ..._core.meters import ANY, WHOLE, Amounts, Limits, Meter
from ..._core.scopes import PER_GUEST, TOTAL, on_node
from ..._policy.accounts import project_of
from ..._policy.given_boosts import GivenBoost
from ..._policy.keys import BOOSTS
from ..._policy.model import Boost, Quotas
from ..._report.document import as_document
from ..._report.model import BoostRow, GuestRow, Owner, Report, meter_rows
from ..accounting.allocation import Allocation
from ..accounting.status import QuotaStatus
from ..api.cluster import Cluster
from ..api.guests import Guest
from .checks import audit
from .nodes import describe_node
from .view import View

_ITEMISED = {dimension.key for dimension in DIMENSIONS if dimension.itemised}
_ALWAYS_SHOWN = (Meter(CORES), Meter(MEMORY), Meter(INSTANCES))


def quota_info(
    cluster: Cluster, quotas: Quotas, accounts: Collection[str] | None = None, review: Review = summarised
) -> dict[str, Any]:
    """Build the report for the whole cluster, or for these accounts and their groups."""
    view = View(cluster, quotas, accounts)
    groups = [
        replace(_owner("group", group.name, view.group_statuses[group.name]), members=list(group.members))
        for group in view.groups
    ]
    nodes = [describe_node(cluster, node) for node in sorted(cluster.nodes) if view.whole]
    return as_document(Report([*accounts_in(view), *groups, *nodes], review(audit(view))))


def accounts_in(view: View) -> list[Owner]:
    return [_account(view, status) for status in view.statuses.values()]


def _account(view: View, status: QuotaStatus) -> Owner:
    project, record = project_of(status.name), status.record
    guests = [
        _guest(each.guest, _guest_status(view.cluster, vmid, each), status.guests[vmid])
        for vmid, each in status.allocations.items()
        if each.guest
    ]
    owner = _owner("project" if project else "user", project or status.name, status)
    owner = replace(owner, pool=view.pools.get(status.name, ""), guests=guests)
    if record is None:
        return owner
    return replace(
        owner,
        tier=record.tier or "",
        policy=record.policy or "",
        expires=str(record.expires or ""),
        expired=bool(record.expires and record.expires < view.cluster.today),
        locked=record.locked,
        boosts=[_boost(each, view.cluster.today) for each in record.boosts if each.last >= view.cluster.today],
    )


def _boost(boost: Boost, today: date) -> BoostRow:
    adds = {meter.name: meter.dimension.figure(amount) for meter, amount in boost.amounts.items()}
    first = "" if boost.first == date.min else str(boost.first)
    row = BoostRow(adds, first, str(boost.last), boost.first <= today, boost.reason)
    return replace(row, given_by=boost.author, id=boost.id) if isinstance(boost, GivenBoost) else row


def _owner(kind: str, name: str, status: QuotaStatus) -> Owner:
    """Describe an account or a group. What was not counted is None, which is not the same as 0."""
    meters = _shown_meters(status.limits, status.used) if status.quota else []
    unknown = [meter for meter in meters if status.failure or meter.dimension in status.unknown]
    uncounted = dict.fromkeys(dimension.usage_key for dimension in (*status.uncounted, *status.unknown))
    return Owner(
        kind,
        name,
        meter_rows(meters, status.limits, status.used, unknown, status.group),
        limits=_limits(status.document),
        usage=None if status.failure else usage_document(status.summed) | uncounted,
        error=status.error or ". ".join(str(status.unread[dimension]) for dimension in status.unknown),
        over_quota=status.over_quota or (None if status.failure or status.unknown else False),
    )


def _shown_meters(limits: Limits, used: Amounts) -> list[Meter]:
    """List the usual meters, each limit that is set, and each total in use that a record would have to grant."""
    named = [meter for meter in limits.listed if meter.item != ANY and meter.scope != on_node(ANY)]
    limited = {meter for meter in (*named, *used) if limits.of(meter) is not UNLIMITED}
    granted = {meter for meter in used if meter.scope == TOTAL and meter.dimension.absent is not UNLIMITED}
    return sorted(
        {*_ALWAYS_SHOWN, *limited, *granted},
        key=lambda meter: (meter.scope != TOTAL, str(meter.scope), DIMENSIONS.index(meter.dimension), meter.item),
    )


def _limits(document: Mapping[str, Any]) -> dict[str, Any]:
    """Spell the policy's keys with `_`. The names of nodes, storages, models and devices stay as they are."""
    limits: dict[str, Any] = {}
    for key, value in document.items():
        if key == "nodes":
            limits[key] = {node: _limits(section) for node, section in value.items()}
        elif key == BOOSTS:
            limits[key] = [_limits(boost) for boost in value]
        else:
            is_section = isinstance(value, Mapping) and key not in _ITEMISED
            limits[key.replace("-", "_")] = _limits(value) if is_section else value
    return limits


def _guest_status(cluster: Cluster, vmid: int, allocation: Allocation) -> str:
    if allocation.published:
        return "maintenance"
    return "template" if cluster.listed[vmid].template else "running" if allocation.running else "stopped"


def _guest(guest: Guest, status: str, amounts: Amounts) -> GuestRow:
    cores, memory, disk = (each.figure(amounts.get(Meter(each, WHOLE, PER_GUEST), 0)) for each in (CORES, MEMORY, DISK))
    comment = guest.config.get("description", "").strip()
    return GuestRow(
        str(guest.vmid), guest.name, guest.type, guest.node, status, comment, cores, memory, disk, guest.vmid
    )
