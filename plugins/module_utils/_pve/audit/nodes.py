# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit nodes: planned maintenance, and capacity that is nearly used up or no longer checked."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._core.capacity import HostSettings
from ..._core.dimensions import MEMORY
from ..._core.errors import QuotaError
from ..._core.findings import Finding
from ..._report.model import Owner, meter_rows
from ..._report.text import figure, percent
from ..accounting.budgets import capacity, node_budget
from ..accounting.leases import in_utc
from ..api.cluster import Cluster
from ..api.observation import once
from ..store import comments, host_settings
from ..store.maintenance import in_maintenance
from .findings import finding, shared
from .view import View

NEARLY_FULL = 0.9


@once
def describe_node(cluster: Cluster, name: str) -> Owner:
    """Describe a node for the report. One whose size or load cannot be read has no meters, and an `error`."""
    node = Owner("node", name, online=cluster.nodes[name].online, maintenance=name in in_maintenance(cluster))
    try:
        checked = capacity(cluster, name)
        budget = checked or node_budget(cluster, name, HostSettings())
    except QuotaError as error:
        return replace(node, error=str(error))
    meters = meter_rows(budget.limits.listed, budget.limits, budget.used)
    return replace(node, meters=meters, capacity_check=checked is not None)


def nodes_in_maintenance(view: View) -> Iterator[Finding]:
    """Report each node in maintenance. For selected accounts, report each that has a guest there."""
    cluster = view.cluster
    for node, maintenance in in_maintenance(cluster).items():
        since = maintenance.since and f" since {in_utc(maintenance.since)}"
        offline = node in cluster.nodes and not cluster.nodes[node].online
        effect = "its guests count as they were published, not live" if offline else "nothing may grow there"
        words = (
            f"Node {node} is in maintenance{since or ''}, so {effect}. "
            "To end that, run the maintenance playbook with pve_maintenance_state=absent"
        )
        if view.whole:
            yield finding("node_in_maintenance", None, words, node)
        else:
            owners = {view.owner_of(guest.vmid) for guest in view.guests if guest.node == node}
            yield from (shared("node_in_maintenance", account, words, node) for account in owners if account)


def nearly_full(view: View) -> Iterator[Finding]:
    """Report nodes that are nearly full. Without a capacity check only memory matters, as information."""
    for name in view.cluster.nodes:
        node = describe_node(view.cluster, name)
        checked = node.capacity_check
        for meter in node.meters:
            if meter.pressure < NEARLY_FULL or not (checked or meter.dimension == MEMORY.name):
                continue
            effect = "Starts that do not fit are denied" if checked else "Admission does not check its capacity"
            message = (
                f"Node {name} has given {percent(meter.pressure)} of its {meter.dimension} to running guests "
                f"({figure(meter.used)} of {figure(meter.limit)} {meter.unit or 'cores'}). "
                f"{effect}. Move or stop a guest"
            )
            found = finding("node_nearly_full", None, message, f"{name} {meter.dimension}")
            yield found if checked else found._replace(severity="info")


def lost_host_settings(view: View) -> Iterator[Finding]:
    for node in view.cluster.nodes:
        pool = host_settings.pool_of(node)
        if pool in view.cluster.comments and not comments.has_line(view.cluster.comments[pool]):
            message = (
                f"The comment of pool {pool} holds no host settings, so the capacity of node {node} is not checked. "
                "If it was replaced, run cows_host_settings again. Otherwise delete the pool"
            )
            yield finding("pool_without_record", None, message, pool)
