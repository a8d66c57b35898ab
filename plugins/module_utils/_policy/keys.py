# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The keys of a record and of a group, each with its reader. Those of limits follow the table of dimensions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._core.amounts import UNLIMITED
from .._core.devices import pci_device
from .._core.dimensions import DIMENSIONS, DISK, PCI
from .._core.meters import Dimension
from .._core.scopes import NODE, PER_GUEST, RUNNING, TOTAL, Scope
from . import names, values
from .places import BadValueError, Place, Reader, named, section, shown
from .values import NO_LIMIT, listed, or_unlimited

PRIVATE_DISK = "private-disk-gib"
GATED = "gated"
ACCESS = ("self-service", GATED)


def item_name(dimension: Dimension) -> names.Name:
    return {DISK: names.STORAGE, PCI: names.DEVICE}.get(dimension, names.ITEM)


def is_allow_list(dimension: Dimension) -> bool:
    """Every item is allowed until some are listed, so listing them without figures already says something."""
    return dimension.itemised and dimension.absent is UNLIMITED


def dimensions_in(scope: Scope) -> list[Dimension]:
    return [d for d in DIMENSIONS if scope == TOTAL or (scope in d.scopes and not d.nested)]


def _itemised(dimension: Dimension, scope: Scope) -> Reader:
    name, figure = item_name(dimension), values.limit(fractional=dimension.fractional)
    items = named(lambda key, at: pci_device(name(key, at)), figure)

    def read(value: object, at: Place) -> Any:
        if isinstance(value, Mapping):
            return items(value, at)
        if scope == PER_GUEST or values.is_word(value, NO_LIMIT, "0") or (type(value) is int and value == 0):
            return figure(value, at)
        if is_allow_list(dimension) and (isinstance(value, list | tuple) or _is_names(value)):
            return listed(name)(value, at)
        raise BadValueError(
            f"must give a limit for each {name.kind}, as in {{NAME: 2}} or a column {dimension.key}.NAME, "
            f"not {shown(value)}"
        )

    return read


def _is_names(value: object) -> bool:
    return isinstance(value, str) and any(character.isalpha() for character in value)


def _nested(dimension: Dimension) -> Reader:
    figure = values.limit(fractional=dimension.fractional)
    by_scope = section({scope.kind: figure for scope in (TOTAL, *dimension.scopes)})

    def read(value: object, at: Place) -> Any:
        return (by_scope(value, at) or None) if isinstance(value, Mapping) else {TOTAL.kind: figure(value, at)}

    return read


def _dimension(dimension: Dimension, scope: Scope) -> Reader:
    if dimension.nested:
        return _nested(dimension)
    return _itemised(dimension, scope) if dimension.itemised else values.limit(fractional=dimension.fractional)


def _dimension_keys(scope: Scope) -> dict[str, Reader]:
    return {dimension.key: _dimension(dimension, scope) for dimension in dimensions_in(scope)}


def _pool(value: object, at: Place) -> str:
    pool = names.POOL(value, at)
    if names.is_reserved(pool):
        raise BadValueError(f"{pool} is reserved: uq and the pools beneath it hold the cluster's own state")
    return pool


def limit_keys() -> dict[str, Reader]:
    return {
        **_dimension_keys(TOTAL),
        "nodes": or_unlimited(named(names.NODE_NAME, or_unlimited(section(_dimension_keys(NODE))))),
        PER_GUEST.kind: or_unlimited(section(_dimension_keys(PER_GUEST))),
        RUNNING.kind: or_unlimited(section(_dimension_keys(RUNNING))),
    }


def group_keys() -> dict[str, Reader]:
    return {"members": listed(names.USER), **limit_keys()}


def record_keys(*without: str) -> dict[str, Reader]:
    readers: dict[str, Reader] = {
        "pool": _pool,
        "tier": names.TIER,
        **limit_keys(),
        PRIVATE_DISK: values.limit(fractional=True),
        "allowed-nodes": or_unlimited(listed(names.NODE_NAME)),
        "allowed-storages": or_unlimited(listed(names.STORAGE)),
        "allowed-bridges": or_unlimited(listed(names.BRIDGE)),
        "vmid-range": or_unlimited(values.vmid_range),
        "media-storages": listed(names.STORAGE),
        "templates": listed(values.vmid),
        "expires": values.last_day,
        "access": values.choice(*ACCESS),
    }
    return {**readers, **dict.fromkeys(without, _misplaced)}


def _misplaced(_value: object, _at: Place) -> None:
    raise BadValueError("cannot be given here; put it in a user's own record")
