# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Nothing grows on a node that is in maintenance, or the footprints published for it would be too small."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._core.dimensions import BACKUPS
from ..._core.meters import Amounts
from ..._core.scopes import CAPACITY, on_node
from ..._core.verdict import Violation
from ..api.cluster import Cluster
from ..pricing.price import Price, summed
from ..store.maintenance import in_maintenance
from .payer import Payer


def on_closed_nodes(account: str, price: Price, unpaid: Amounts, closed: Collection[str]) -> Iterator[Violation]:
    """Deny growth there. Guests can still be backed up, shrunk and moved away, and an earlier hold can be used up."""
    grown: set[str] = set()
    for guest in price.guests.values():
        # A pending change that takes effect adds to the node's load, but was in the footprint already.
        meters = (meter for meter in summed(guest.growth) if not meter.scope.is_a(CAPACITY))
        if any(meter.dimension is not BACKUPS and meter in unpaid for meter in meters):
            grown.update([state.node for state in guest.states] if guest.before else price.nodes)
    for node in sorted(grown.intersection(closed)):
        yield _closed(account, node, "nothing may be made, started or grown there. Use another node")


def uncountable_backups(cluster: Cluster, payer: Payer, price: Price) -> Iterator[Violation]:
    """Deny a backup that a limit binds on such a node's own storage, where it would not count once the node is off."""
    named = (request.params.get("storage", "") for request in price.requests if request.definition.adds_backup)
    if all(name in cluster.storages and cluster.storages[name].shared for name in named):
        return
    nodes: set[str] = set()
    for guest in price.guests.values():
        backups = {meter: more for meter, more in guest.growth.items() if meter.dimension is BACKUPS}
        if any(limits.bind(backups) for limits in payer.limits.values()):
            nodes.update(state.node for state in guest.states)
    for node in sorted(nodes.intersection(in_maintenance(cluster))):
        yield _closed(payer.account, node, "a backup there must name a shared storage. Choose one")


def _closed(account: str, node: str, advice: str) -> Violation:
    message = f"{account}: node {node} is in maintenance, so {advice}, or try again when the maintenance is over"
    return Violation(dimension="maintenance", scope=str(on_node(node)), message=message)
