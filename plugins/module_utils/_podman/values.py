# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Names, numbers and keys as users type them, checked."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from fractions import Fraction
from typing import Any

from .._core.errors import QuotaError

LONGEST_NAME = 255
_NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]{0,40})?|\.[0-9]{1,40}")


def user_name(value: object) -> str:
    if isinstance(value, str) and 0 < len(value) <= LONGEST_NAME and value.isprintable() and value == value.strip():
        return value
    raise QuotaError(
        f"{value!r:.80} is no user name: it takes 1 to {LONGEST_NAME} printable characters, with no space at either end"
    )


def number(value: object, place: str) -> Fraction:
    text = str(value).strip()
    if not _NUMBER.fullmatch(text):
        raise QuotaError(f"{place} must be a plain number that is not negative, such as 2 or 0.5, not {value!r:.80}")
    return Fraction(text)


def positive(value: object, place: str, unit: int = 1) -> int:
    """An amount that is asked for, rounded up."""
    if amount := math.ceil(number(value, place) * unit):
        return amount
    raise QuotaError(f"{place} must be above 0: a workspace needs a CPU limit and a memory limit")


def keyed(value: object, known: Collection[str], place: str) -> dict[str, Any]:
    """A mapping whose keys are all known, spelled with `-` or `_`."""
    if not isinstance(value, Mapping):
        raise QuotaError(f"{place} must be a mapping with keys from {', '.join(known)}, not {value!r:.80}")
    found: dict[str, Any] = {}
    for spelled, item in value.items():
        key = str(spelled).replace("-", "_")
        if key not in known:
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(key, known, n=1))
            raise QuotaError(f"{place} has the unknown key {spelled!r:.80}.{hint} It takes {', '.join(known)}")
        if key in found:
            raise QuotaError(f"{place} gives {key} twice")
        found[key] = item
    return found
