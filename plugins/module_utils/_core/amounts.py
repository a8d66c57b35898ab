# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Amounts are integers (millicores, bytes, counts), and "unlimited" is a value of its own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Final, TypeAlias, TypeVar

MILLI: Final = 1000
KIB: Final = 1024
MIB: Final = 1024**2
GIB: Final = 1024**3


class Unlimited(Enum):
    UNLIMITED = "unlimited"


UNLIMITED: Final = Unlimited.UNLIMITED
Limit: TypeAlias = int | Unlimited

_Key = TypeVar("_Key")


def add(parts: Iterable[Mapping[_Key, int]]) -> dict[_Key, int]:
    total: dict[_Key, int] = {}
    for part in parts:
        for key, amount in part.items():
            total[key] = total.get(key, 0) + amount
    return total


def largest(parts: Iterable[Mapping[_Key, int]]) -> dict[_Key, int]:
    most: dict[_Key, int] = {}
    for part in parts:
        for key, amount in part.items():
            most[key] = max(most.get(key, 0), amount)
    return most


def excess(after: Mapping[_Key, int], before: Mapping[_Key, int]) -> dict[_Key, int]:
    """What `after` has beyond `before`. A shrink in one place never pays for growth in another."""
    return {key: more for key, amount in after.items() if (more := amount - before.get(key, 0)) > 0}
