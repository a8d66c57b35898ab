# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Nothing grows on a node that is in maintenance, or the footprints published for it would be too small."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._core.dimensions import BACKUPS
from ..._core.meters import Amounts
from ..._core.scopes import on_node
from ..._core.verdict import Violation
from ..pricing.price import Price, summed


def on_closed_nodes(account: str, price: Price, unpaid: Amounts, closed: Collection[str]) -> Iterator[Violation]:
    """Guests can still be backed up, shrunk and moved away, and a hold from before the maintenance can be used up."""
    grown: set[str] = set()
    for guest in price.guests.values():
        if any(meter.dimension is not BACKUPS and meter in unpaid for meter in summed(guest.growth)):
            grown.update([state.node for state in guest.states] if guest.before else price.nodes)
    for node in sorted(grown.intersection(closed)):
        yield Violation(
            dimension="maintenance",
            scope=str(on_node(node)),
            message=f"{account}: node {node} is in maintenance, so nothing may be made, started or grown there. "
            "Use another node, or try again when the maintenance is over",
        )
