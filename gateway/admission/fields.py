# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The most that fits, in the terms in which the caller asked: the value to type into each field."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from ...plugins.module_utils._core.amounts import GIB, KIB
from ...plugins.module_utils._core.dimensions import CORES, DISK, MEMORY, SWAP
from ...plugins.module_utils._core.meters import Meter
from ...plugins.module_utils._pve.api import formats
from ...plugins.module_utils._pve.api.guests import QEMU, drives
from ...plugins.module_utils._pve.pricing.price import GuestPrice, Price
from ...plugins.module_utils._report.text import figure

_LEAST_MIB = {MEMORY: 16, SWAP: 0}  # that Proxmox takes
_FIXED_SIZE = ("efidisk", "tpmstate")  # Proxmox ignores the size that is given for these


class Field(NamedTuple):
    parameter: str
    most: str  # as the API takes it
    shown: str  # as a dialog does


def field_to_lower(price: Price, meter: Meter, excess: float) -> Field | None:
    """Find the one field whose lowering frees `excess`, in the policy's unit. None if no value of any would do."""
    growing = [guest for guest in price.guests.values() if guest.growth]
    if len(price.requests) != 1 or len(growing) != 1:
        return None
    (guest,), params, dimension = growing, price.requests[0].params, meter.dimension
    if dimension is DISK:
        return _size(price.requests[0].operation, params, excess) or _new_disk(params, meter.item, excess)
    whole = Meter(dimension)
    most = math.floor(dimension.figure(guest.now.get(whole, 0) + guest.growth.get(whole, 0)) - excess)
    if dimension is CORES:
        return _cores(guest, params, most)
    if dimension in _LEAST_MIB and dimension.name in params and most >= _LEAST_MIB[dimension]:
        return Field(dimension.name, str(most), f"{most} MiB")
    return None


def _cores(guest: GuestPrice, params: Mapping[str, str], most: int) -> Field | None:
    """Find the value for `cores` or `sockets` that fits. A VM has `cores` on each of its `sockets`."""
    after = guest.states[-1].guest
    config = after.config if after and after.type == QEMU else {}
    for name, other, noun in (("cores", "sockets", "core"), ("sockets", "cores", "socket")):
        factor = int(config.get(other, 1))
        if params.get(name, "").isdecimal() and 0 < (value := most // factor) < int(params[name]):
            each = f" on each of {factor} sockets" if name == "cores" and factor > 1 else ""
            return Field(name, str(value), f"{value} {noun}{'s' * (value > 1)}{each}")
    return None


def _size(operation: str, params: Mapping[str, str], excess: float) -> Field | None:
    if operation not in ("resize", "allocate"):
        return None
    sign = "+" * params["size"].startswith("+")
    asked = formats.size(params["size"].removeprefix("+"), "size", KIB if operation == "allocate" else 1)
    if (most := _round_down(asked / GIB - excess)) <= 0:
        return None
    value = f"{figure(most)}G" if operation == "resize" else f"{math.floor(most * 1024)}M"  # that takes no fraction
    return Field("size", sign + value, f"{figure(most)} GiB{' more' * bool(sign)}")


def _new_disk(params: Mapping[str, str], storage: str, excess: float) -> Field | None:
    """Find the size that fits for a new disk: of several, the largest."""
    sizes = {
        drive.slot: float(new.gib)
        for drive in drives(params)
        if (new := drive.new_disk) and storage in ("", new.storage) and new.gib != "cloudinit"
        if not drive.slot.startswith(_FIXED_SIZE) and "import-from" not in drive.options
    }
    slot = max(sizes, key=sizes.__getitem__, default=None)
    if slot is None or (most := _round_down(sizes[slot] - excess)) <= 0:
        return None
    return Field(slot, figure(most), f"{figure(most)} GiB" + f" for {slot}" * (len(sizes) > 1))


def _round_down(gib: float) -> float:
    return math.floor(round(gib * 100, 6)) / 100
