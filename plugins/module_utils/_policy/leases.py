# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The key `lease`: for how long an account's guests may run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._core.dimensions import PCI
from . import values
from .model import Record
from .places import BadValueError, Place, section

LEASE, HOURS, PCI_HOURS = "lease", "hours", "pci-hours"
MOST_HOURS = 24 * values.MOST_DAYS


def _hours(value: object, _at: Place) -> float:
    hours = values.Number(f"a number of hours or `{values.NO_LIMIT}`", most=MOST_HOURS, fractional=True)(value)
    if hours * 3600 < 1:
        raise BadValueError(f"would shut each guest down at once; for no lease, write `{values.NO_LIMIT}`")
    return hours


def read_lease(value: object, at: Place) -> Any:
    """Read `lease`. A bare number is `hours`, and a bare `unlimited` lifts all of a tier's lease."""
    if isinstance(value, Mapping):
        return section(dict.fromkeys((HOURS, PCI_HOURS), values.or_unlimited(_hours)))(value, at)
    return values.NO_LIMIT if values.is_word(value, values.NO_LIMIT) else {HOURS: _hours(value, at)}


def lease_seconds(record: Record, key: str) -> int | None:
    """The length of the lease under `HOURS` or `PCI_HOURS`, if there is one."""
    hours = record.document.get(LEASE, {}).get(key, values.NO_LIMIT)
    return None if hours == values.NO_LIMIT else round(hours * 3600)


def leases_devices(record: Record) -> bool:
    """Whether it has `pci-hours`, and may have a device: by its limits, or by a boost, even one that has ended."""
    granted = [record.limits.listed, *(boost.amounts for boost in record.boosts)]
    return bool(lease_seconds(record, PCI_HOURS)) and any(
        meter.dimension is PCI and amount != 0 for amounts in granted for meter, amount in amounts.items()
    )
