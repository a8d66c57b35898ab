# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How figures and users' text are written, so that every output writes them alike."""

from __future__ import annotations

import math
import re
from typing import Final

UNKNOWN: Final = "unknown"
UNLIMITED: Final = "unlimited"

# Controls, line breaks, marks that reverse the text around them, and surrogates, which UTF-8 cannot hold.
_UNSEEN: Final = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(value: object) -> str:
    """Escape control characters, to get one line that a terminal shows and does not obey."""
    text = "" if value is None else str(value)
    if text.isprintable():
        return text
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def visible_lines(value: str | None) -> str:
    return "\n".join(visible(line) for line in (value or "").expandtabs(4).splitlines())


def figure(amount: float | None) -> str:
    """Write an amount for people: two decimals at most, and never 0 for something."""
    if amount is None:
        return UNKNOWN
    if amount == math.inf:
        return UNLIMITED
    if 0 < amount < 0.01:
        return "<0.01"
    return f"{amount:.2f}".rstrip("0").removesuffix(".")


def percent(ratio: float) -> str:
    """Write a ratio as a percentage, rounded away from 100%, so that 100% means exactly at the limit."""
    if ratio == math.inf:
        return "not granted"
    exact = round(ratio * 100, 9)  # 0.29 * 100 is a little under 29
    return f"{math.ceil(exact) if ratio > 1 else math.floor(exact)}%"
