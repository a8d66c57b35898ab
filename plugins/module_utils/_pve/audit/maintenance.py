# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit nodes: mark planned maintenance, during which usage may not be live."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime

from ..._core.findings import Finding
from ..store.maintenance import in_maintenance
from .findings import finding, shared
from .view import View


def nodes_in_maintenance(view: View) -> Iterator[Finding]:
    """One for each node. For selected accounts, one for each that has a guest there."""
    cluster = view.cluster
    for node, maintenance in in_maintenance(cluster).items():
        since = maintenance.since and f" since {datetime.fromtimestamp(maintenance.since, UTC):%Y-%m-%d %H:%M} UTC"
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
