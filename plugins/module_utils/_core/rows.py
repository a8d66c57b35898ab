# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Usage against limits as flat rows, for a table, a bar or a metric."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from .amounts import GIB, MIB, UNLIMITED
from .dimensions import NET_RATE
from .meters import Amounts, Limits, Meter
from .verdict import scope_name

_UNITS = {MIB: "MiB", GIB: "GiB", NET_RATE.unit: "MB/s"}


def meter_rows(
    meters: Iterable[Meter], limits: Limits, used: Amounts, unknown: Collection[Meter] = (), group: str | None = None
) -> list[dict[str, Any]]:
    """The usage on an `unknown` meter is None, never 0."""
    return [
        {
            "dimension": meter.name,
            "scope": scope_name(meter, group),
            "unit": _UNITS.get(meter.dimension.unit, ""),
            "used": None if meter in unknown else meter.dimension.figure(used.get(meter, 0)),
            "limit": UNLIMITED.value if (limit := limits.of(meter)) is UNLIMITED else meter.dimension.figure(limit),
        }
        for meter in meters
    ]
