# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Titles and amounts for someone who has never seen the policy. The user's page and the gateway's refusals share them.

A dimension and a scope are named as in a violation, and a figure is in the policy's unit.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final

from .._core.amounts import GIB, MIB
from .._core.dimensions import BY_NAME, NET_RATE
from .._core.scopes import CAPACITY, NODE, ONBOOT, PER_GUEST, RUNNING, Scope
from .text import figure

UNITS: Final = {MIB: "MiB", GIB: "GiB", NET_RATE.unit: "MB/s"}
# Any other dimension is titled by its name.
_TITLES: Final = {
    "cores": "CPU cores",
    "instances": "Guests",
    "disk": "Disk on",
    "net-rate": "Network rate",
    "cpu-types": "Guests with CPU type",
    "pci": "PCI device",
    "private-media": "ISO images and templates",
}
_PLACES: Final = {
    NODE.kind: " (node {})",
    CAPACITY.kind: " (running on node {})",
    PER_GUEST.kind: " (in one guest)",
    RUNNING.kind: " (running)",
    ONBOOT.kind: " (start at boot)",
}


def title(dimension: str, scope: str = "total") -> str:
    """Title a meter: `Disk on tank`, `Memory (running)`. It does not name the group of a group's scope."""
    family, _dot, item = dimension.partition(".")
    text = _TITLES.get(family, family.replace("-", " ").capitalize())
    where = Scope.parse(scope.partition("/")[2] if scope.startswith("group:") else scope)
    return (f"{text} {item}" if item else text.removesuffix(" on")) + _PLACES.get(where.kind, "").format(where.node)


def unit_of(dimension: str) -> str:
    return UNITS.get(BY_NAME[dimension.partition(".")[0]].unit, "")


def scaled(value: float, unit: str, scale: float, rounding: Callable[[float], int]) -> tuple[str, str]:
    """The figure to two decimals and its unit, which is GiB in place of MiB once `scale` is that large."""
    divisor, unit = (1024, "GiB") if unit == "MiB" and scale >= 1024 else (1, unit)
    return figure(rounding(round(value / divisor * 100, 9)) / 100), unit


def room(value: float, unit: str) -> str:
    """Write what is left or allowed, as in `4.99 GiB`: rounded down, so that what is shown fits."""
    return " ".join(scaled(value, unit, value, math.floor)).strip()


def amount(value: float, unit: str) -> str:
    """Write what is used or asked for: rounded up, so that what is over never looks as if it fits."""
    return " ".join(scaled(value, unit, value, math.ceil)).strip()


def named(dimension: str, value: float, written: Callable[[float, str], str] = amount) -> str:
    """Write an amount with its noun: `1 core`, `16 GiB of memory`, `32 GiB on storage tank`. For room, pass `room`."""
    (family, _dot, item), unit = dimension.partition("."), unit_of(dimension)
    noun = BY_NAME[family].nouns[value != 1].removeprefix(unit).strip()
    return f"{written(value, unit)} {noun.format(item) if item else noun.replace('on storage {}', 'of disk')}"
