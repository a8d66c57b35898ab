# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Usage against limits as flat rows, for a table, a bar or a metric."""

from __future__ import annotations

from typing import Any

from ..._core.amounts import UNLIMITED
from ..._core.dimensions import CORES, DIMENSIONS, DISK, INSTANCES, MEMORY, NET_RATE
from ..._core.meters import ANY, Amounts, Limits, Meter
from ..._core.scopes import TOTAL, on_node
from ..._core.verdict import scope_name

_UNITS = {MEMORY.unit: "MiB", DISK.unit: "GiB", NET_RATE.unit: "MB/s"}
BASICS = (Meter(CORES), Meter(MEMORY), Meter(INSTANCES))


def meter_rows(
    limits: Limits, used: Amounts | None, group: str | None = None, always: tuple[Meter, ...] = BASICS
) -> list[dict[str, Any]]:
    """Each limit that is set, and each total in use that a record would have to grant. `used` is None when unknown."""
    named = [meter for meter in limits.listed if meter.item != ANY and meter.scope != on_node(ANY)]
    limited = {meter for meter in (*named, *(used or ())) if limits.of(meter) is not UNLIMITED}
    granted = {meter for meter in used or () if meter.scope == TOTAL and meter.dimension.absent is not UNLIMITED}
    return [
        {
            "dimension": meter.name,
            "scope": scope_name(meter, group),
            "unit": _UNITS.get(meter.dimension.unit, ""),
            "used": None if used is None else meter.dimension.figure(used.get(meter, 0)),
            "limit": UNLIMITED.value if (limit := limits.of(meter)) is UNLIMITED else meter.dimension.figure(limit),
        }
        for meter in sorted({*always, *limited, *granted}, key=_order)
    ]


def _order(meter: Meter) -> tuple[bool, str, int, str]:
    return meter.scope != TOTAL, str(meter.scope), DIMENSIONS.index(meter.dimension), meter.item
