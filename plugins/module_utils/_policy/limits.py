# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From the checked keys of a record or a group to limits on meters, with each denial that silence implies."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from .._core.amounts import UNLIMITED, Limit
from .._core.dimensions import DIMENSIONS, PCI
from .._core.meters import ANY, WHOLE, Dimension, Limits, Meter
from .._core.scopes import NODE, PER_GUEST, RUNNING, TOTAL, Scope, on_node
from .._core.verdict import number
from .keys import is_allow_list
from .values import NO_LIMIT, Figure


def record_limits(document: Mapping[str, Any]) -> Limits:
    """The limits that a record names, and those that follow from what it leaves out."""
    limits = named_limits(document)
    for dimension in DIMENSIONS:
        rest = Meter(dimension, ANY if dimension.itemised else WHOLE)
        if dimension.key not in document:
            limits[rest] = dimension.absent
        elif dimension.itemised:
            limits.setdefault(rest, 0)
    if isinstance(document.get(PCI.key, {}), Mapping):
        # A device sits in one node, so naming it there is the grant: on those nodes, and on no other.
        for device in [meter.item for meter in limits if meter.dimension is PCI and meter.scope.is_a(NODE)]:
            if Meter(PCI, device) not in limits:
                limits[Meter(PCI, device)] = UNLIMITED
                limits[Meter(PCI, device, on_node(ANY))] = 0
    return Limits(limits)


def boost_amounts(boost: Mapping[str, Any]) -> dict[Meter, int]:
    return {meter: amount for meter, amount in named_limits(boost).items() if amount is not UNLIMITED and amount}


def above_totals(limits: Limits) -> Iterator[tuple[str, str]]:
    """The place and the words of a warning for each limit on a node that its total makes unreachable."""
    for meter, limit in limits.listed.items():
        if not meter.scope.is_a(NODE) or (total := limits.of(meter._replace(scope=TOTAL))) is UNLIMITED:
            continue
        if (total == 0 and meter.item != ANY) if limit is UNLIMITED else limit > total:
            item = "" if meter.item in (WHOLE, ANY) else f".{meter.item}"
            figure = NO_LIMIT if limit is UNLIMITED else number(meter, limit)
            yield (
                f"nodes.{meter.scope.node}.{meter.dimension.key}{item}",
                f"{figure} is above the total of {number(meter, total)}, which holds too; raise the total",
            )


def named_limits(document: Mapping[str, Any]) -> dict[Meter, Limit]:
    """The limits that the keys name. For a group those are all: whatever else is unlimited."""
    sections = {TOTAL: document} | {scope: document.get(scope.kind, {}) for scope in (PER_GUEST, RUNNING)}
    sections.update((on_node(node), section) for node, section in document.get("nodes", {}).items())
    return {
        meter: _amount(dimension, figure)
        for scope, section in sections.items()
        for dimension in DIMENSIONS
        if dimension.key in section
        for meter, figure in _figures(dimension, section[dimension.key], scope).items()
    }


def _figures(dimension: Dimension, value: Any, scope: Scope) -> dict[Meter, Figure]:
    if dimension.nested:
        return {Meter(dimension, WHOLE, Scope(kind)): figure for kind, figure in value.items()}
    items: dict[str, Figure]
    if isinstance(value, list):
        items = {**dict.fromkeys(value, NO_LIMIT), ANY: 0}
    elif isinstance(value, Mapping):
        items = {**value, ANY: 0} if is_allow_list(dimension) and scope.is_a(NODE) else dict(value)
    else:
        items = {ANY if dimension.itemised and scope != PER_GUEST else WHOLE: value}
    return {Meter(dimension, item, scope): figure for item, figure in items.items()}


def _amount(dimension: Dimension, figure: Figure) -> Limit:
    if isinstance(figure, str):
        return UNLIMITED
    # Through the decimal text, since 0.29 x 1,000,000 is 289,999.99... in binary. Rounded up, as in a request.
    return math.ceil(Decimal(str(figure)) * dimension.unit)
