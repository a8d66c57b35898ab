# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Sizes as people write them: `32G`, `512 MiB`, `1.5 TB`. Every unit is binary, as in Proxmox."""

from __future__ import annotations

import re
from decimal import Decimal

from .amounts import KIB

_PREFIXES = ("", "k", "m", "g", "t", "p")
_SIZE = re.compile(r"([+-]?[0-9]{0,30}\.?[0-9]{1,30})\s?(?:([kmgtp])i?b?|b)", re.IGNORECASE)


def split_size(value: object) -> tuple[str, int] | None:
    """Split a size into its digits and the bytes of its unit. None for anything but a number with a unit."""
    match = _SIZE.fullmatch(" ".join(value.split())) if isinstance(value, str) else None
    return (match[1], KIB ** _PREFIXES.index((match[2] or "").lower())) if match else None


def size_in(unit: int, value: object) -> Decimal | None:
    """How many of `unit` a number with a unit is."""
    size = split_size(value)
    return Decimal(size[0]) * size[1] / unit if size else None
