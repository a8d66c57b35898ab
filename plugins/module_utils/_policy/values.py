# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Readers for single values. Each takes text too, since a roster's cells and quoted values are text."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, TypeAlias

from .._core.amounts import GIB, MIB, UNLIMITED
from .._core.meters import Dimension
from .._core.sizes import split_size
from .places import BadValueError, Place, Reader, as_list, shown, suggestion

NO_LIMIT: str = UNLIMITED.value
GREATEST_NUMBER = 10**9
MOST_DAYS = 3650
_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")

Figure: TypeAlias = int | float | str  # a limit as a policy writes it: a number, or NO_LIMIT


def is_word(value: object, *words: str) -> bool:
    return isinstance(value, str) and value.strip().lower() in words


def _decimal(value: object) -> Decimal | None:
    if isinstance(value, str):
        text = value.strip()
        if re.fullmatch(r"0[0-9]+", text):
            raise BadValueError(f"{shown(text)} could be octal or decimal; drop the leading zero")
        if re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{2}0", text):
            raise BadValueError(f"the point in {shown(text)} could mark thousands; drop it, or the trailing zeros")
        # With an exponent as a spreadsheet writes it: 1.2E+03.
        is_number = len(text) <= 40 and re.fullmatch(r"[+-]?[0-9]*\.?[0-9]+(?:E[+-][0-9]{2})?", text)
        return Decimal(text) if is_number else None
    if isinstance(value, bool) or not isinstance(value, int | float) or value != value:
        return None
    return Decimal(str(max(-GREATEST_NUMBER - 1, min(value, GREATEST_NUMBER + 1))))


@dataclass(frozen=True)
class Number:
    """Reads one kind of number. A whole one comes back as an `int`."""

    wanted: str  # in messages, as in "a number of days"
    least: int = 0
    most: int = GREATEST_NUMBER
    fractional: bool = False
    unit: int | None = None  # the bytes that a bare 1 stands for; a value may then have a unit of its own

    def __call__(self, value: object, _at: Place | None = None) -> int | float:
        exact = _decimal(value)
        if self.unit and (size := split_size(value)) and (digits := _decimal(size[0])) is not None:
            exact = digits * size[1] / self.unit
            if not self.fractional and exact > 0:
                exact = Decimal(math.ceil(exact))
        problem = f"must be {self.wanted}, not {shown(value)}"
        if exact is None:
            hint = "; write digits alone, with no unit or thousands separator"
            if self.unit:
                hint = "; write it like 32768, 32G or 1.5 TB, with no thousands separator"
            has_digits = isinstance(value, str) and re.search("[0-9]", value)
            raise BadValueError(problem + (hint if has_digits else ""))
        if not self.least <= exact <= self.most:
            negative = ", which is negative" if exact < 0 else ""
            raise BadValueError(f"{problem}{negative}; numbers here go from {self.least} to {self.most}")
        if exact == int(exact):
            return int(exact)
        if not self.fractional:
            raise BadValueError(problem)
        nearest = float(exact)
        return int(nearest) if nearest.is_integer() else nearest


VMID = Number("a VMID", least=100, most=999_999_999)


def size_unit(unit: int) -> int | None:
    """A dimension's unit, if the dimension is a size."""
    return unit if unit in (MIB, GIB) else None


def amount(dimension: Dimension, *, besides: str = "") -> Reader:
    wanted = f"a {'' if dimension.fractional else 'whole '}number{besides}"
    return Number(wanted, fractional=dimension.fractional, unit=size_unit(dimension.unit))


def limit(dimension: Dimension) -> Reader:
    return or_unlimited(amount(dimension, besides=f" or `{NO_LIMIT}`"))


def or_unlimited(reader: Reader) -> Reader:
    return lambda value, at: NO_LIMIT if is_word(value, NO_LIMIT) else reader(value, at)


def choice(*words: str) -> Reader:
    def read(value: object, _at: Place) -> str:
        if not is_word(value, *words):
            raise BadValueError(f"cannot be {shown(value)}{suggestion(value, words)}")
        return str(value).strip().lower()

    return read


def boolean(value: object, _at: Place) -> bool:
    if isinstance(value, bool):
        return value
    word = shown(value) if isinstance(value, int) else value
    if not is_word(word, *_TRUE, *_FALSE):
        raise BadValueError(f"must be true or false, not {shown(value)}")
    return is_word(word, *_TRUE)


def listed(reader: Reader) -> Reader:
    """A set of values: a list, or text such as `vmbr0, vmbr1`. It comes back sorted, so order is never a change."""

    def read(value: object, at: Place) -> list[Any]:
        if isinstance(value, str):
            value = re.findall(r"[^\s,;]+", value)
        elif isinstance(value, int):
            value = [value]
        return sorted({entry for item in as_list(value) if (entry := at.read(reader, item)) is not None})

    return read


def vmid_range(value: object, at: Place) -> list[float]:
    ends = re.findall(r"[^\s,;\[\]\u2013-]+", value) if isinstance(value, str) else value
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise BadValueError("must be two VMIDs, as in [1000, 1999] or 1000-1999")
    low, high = (VMID(end, at) for end in ends)
    if low > high:
        raise BadValueError(f"starts at {low}, after its end {high}; write [low, high]")
    return [low, high]


def day(value: object, _at: Place, *, besides: str = "") -> str:
    # Spreadsheets add a time of midnight to a date.
    text = str(value).strip() if isinstance(value, str | date) else ""
    match = re.fullmatch(r"([0-9]{4})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(?:[ T]00:00(?::00)?)?", text)
    if not match:
        raise BadValueError(f"must be a date written YYYY-MM-DD{besides}, not {shown(value)}")
    try:
        return date(*map(int, match.groups())).isoformat()
    except ValueError:
        raise BadValueError(f"{shown(value)} is no day of the calendar; write YYYY-MM-DD") from None


def last_day(value: object, at: Place) -> str:
    return NO_LIMIT if is_word(value, "never", NO_LIMIT) else day(value, at, besides=", or `never`")
