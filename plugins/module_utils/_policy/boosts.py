# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Limits on a given day. Boosts are published with their dates, so they start and end with no provisioning run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from .._core.amounts import UNLIMITED, add
from .._core.meters import Limits, Meter
from .model import Boost, Group, Origin, Quotas, Record


def active(boosts: Iterable[Boost], day: date) -> list[Boost]:
    return [boost for boost in boosts if boost.first <= day <= boost.last]


def peak(boosts: Collection[Boost], meter: Meter, first: date, last: date) -> int:
    """The most that these boosts add to a meter on any one day from `first` through `last`."""
    # The sum rises only on a day when a boost starts.
    days = {first, *(boost.first for boost in boosts if first <= boost.first <= last)}
    return max(sum(boost.amounts.get(meter, 0) for boost in active(boosts, day)) for day in days)


def highest(record: Record, meter: Meter, today: date) -> int:
    """The most that the record's boosts add to a meter on any one day from today on."""
    return peak(record.boosts, meter, today, date.max)


def on_day(record: Record, day: date) -> Record:
    """The record with that day's boosts added to its `limits` and its `document`. Never publish the result."""
    listed = dict(record.limits.listed)
    document: dict[str, Any] = dict(record.document)
    for meter, amount in add(boost.amounts for boost in active(record.boosts, day)).items():
        if (limit := record.limits.of(meter)) is UNLIMITED:
            continue
        listed[meter] = limit + amount
        dimension, figure = meter.dimension, meter.dimension.figure(limit + amount)
        if dimension.itemised or dimension.nested:
            document[dimension.key] = {**(document.get(dimension.key) or {}), meter.item or meter.scope.kind: figure}
        else:
            document[dimension.key] = figure
    return replace(record, limits=Limits(listed), document=document)


class Boosted(Quotas):
    """Quotas as they stand today. The clock is read only for a record that has boosts."""

    def __init__(self, quotas: Quotas, today: Callable[[], date], given: Callable[[Record], Iterable[Boost]]) -> None:
        """`given` finds the boosts that managers and admins have given an account, as far as they count."""
        self.unboosted = quotas
        self.warnings = quotas.warnings
        self._today = today
        self._given = given

    @property
    def owners(self) -> Mapping[str, str]:
        return self.unboosted.owners

    @property
    def admins(self) -> Collection[str]:
        return self.unboosted.admins

    @property
    def groups(self) -> Collection[Group]:
        return self.unboosted.groups

    def record(self, account: str) -> Record | None:
        record = self.unboosted.record(account)
        if record and (given := tuple(self._given(record))):
            record = replace(record, boosts=record.boosts + given)
        return on_day(record, self._today()) if record and record.boosts else record

    def origin(self, account: str) -> Origin:
        return self.unboosted.origin(account)
