# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Names, numbers and keys as users type them, checked."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import Any

from .._core.errors import QuotaError
from .._policy import values
from .._policy.places import BadValueError, shown, suggestion

LONGEST_NAME = 255
MOST_BYTES = 2**63 - 1


def user_name(value: object) -> str:
    if isinstance(value, str) and 0 < len(value) <= LONGEST_NAME and value.isprintable() and value == value.strip():
        return value
    rule = f"it takes 1 to {LONGEST_NAME} printable characters, and no space at either end"
    raise QuotaError(f"{shown(value)} is no user name: {'put it in quotes' if isinstance(value, int) else rule}")


def number(
    value: object, place: str, *, fractional: bool = True, most: int = values.GREATEST_NUMBER, unit: int = 1
) -> Fraction:
    read = values.Number("a number" if fractional else "a whole number", 0, most, fractional, values.size_unit(unit))
    try:
        return Fraction(str(read(value)))
    except BadValueError as error:
        raise QuotaError(f"{place} {error}") from error


def positive(value: object, place: str, unit: int = 1) -> int:
    """An amount that is asked for, rounded up."""
    if amount := math.ceil(number(value, place, unit=unit) * unit):
        return amount
    raise QuotaError(f"{place} must be above 0: a workspace needs a CPU limit and a memory limit")


def keyed(value: object, known: Collection[str], place: str) -> dict[str, Any]:
    """A mapping whose keys are all known, spelled with `-` or `_`."""
    if not isinstance(value, Mapping):
        raise QuotaError(f"{place} must be a mapping with keys from {', '.join(known)}, not {shown(value)}")
    found: dict[str, Any] = {}
    for spelled, item in value.items():
        key = str(spelled).replace("-", "_")
        if key not in known:
            raise QuotaError(f"{place} has the unknown key {shown(spelled)}{suggestion(key, known)}")
        if key in found:
            raise QuotaError(f"{place} gives {key} twice")
        found[key] = item
    return found
