# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Raise the limits of a record or a group until they cover what is in use."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...._core.amounts import MIB, UNLIMITED
from ...._core.dimensions import PCI
from ...._core.meters import Meter
from ...._core.scopes import NODE, ONBOOT, RUNNING, TOTAL
from ...._policy.values import NO_LIMIT, Figure
from ...._report.model import NEAR
from ...accounting.status import QuotaStatus

_NEAR_PERCENT = round(100 * NEAR)
_MIB_STEP = 128


def covering(
    document: Mapping[str, Any], status_under: Callable[[Mapping[str, Any]], QuotaStatus], spare_percent: int
) -> QuotaStatus:
    """Return the status with its limits raised to cover its usage. Limits that already do stay as they are."""
    status = status_under(document)
    # A limit can change the charge. A private storage counts whole once it is named, which a second round covers;
    # a NIC without a rate is charged the limit itself, which no figure does.
    for last_round in (False, False, True):
        if not (past := list(_past_limits(status))):
            break
        document = copy.deepcopy(dict(document))
        for meter in sorted(past, key=status.used.__getitem__):  # of two that share a limit, the larger sets it
            # A device is a piece of hardware, and a spare one would be someone else's.
            figure = (
                status.used[meter] if meter.dimension is PCI else _with_spare(meter, status.used[meter], spare_percent)
            )
            _set(document, meter, NO_LIMIT if last_round else figure)
        status = status_under(document)
    return status


def _with_spare(meter: Meter, used: int, spare_percent: int) -> int:
    """Add spare room to an amount. A limit that would be exactly 80% full, and so `near`, gets one step more."""
    unit = meter.dimension.unit
    figure = -(-used * (100 + spare_percent) // (100 * unit))
    step = _MIB_STEP if unit == MIB else 1
    return figure + step if spare_percent and used * 100 == figure * unit * _NEAR_PERCENT else figure


def _past_limits(status: QuotaStatus) -> Iterator[Meter]:
    limits = status.limits
    for meter, amount in status.used.items():
        total = meter._replace(scope=TOTAL)
        ungranted = meter.dimension is PCI and limits.of(total) == 0 and PCI.key not in status.document
        if ungranted and meter.scope not in (RUNNING, ONBOOT):
            # The same address is another device on another node, so it is granted where it is in use.
            if meter.scope != TOTAL:
                yield meter
        elif (limit := limits.of(meter)) is not UNLIMITED and amount > limit:
            yield meter


def _set(document: dict[str, Any], meter: Meter, figure: Figure) -> None:
    key, scope = meter.dimension.key, RUNNING if meter.scope == ONBOOT else meter.scope
    if meter.dimension.nested:
        document[key][scope.kind] = figure
        return
    if scope.is_a(NODE):
        section = document.setdefault("nodes", {}).setdefault(scope.node, {})
    else:
        section = document if scope == TOTAL else document[scope.kind]
    if not meter.item:
        section[key] = figure
        return
    items = section.get(key)
    if not isinstance(items, dict):
        items = dict.fromkeys(items, NO_LIMIT) if isinstance(items, list) else {}
    section[key] = {**items, meter.item: figure}
