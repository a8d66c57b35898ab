# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The price of plain figures, which are in the shape of usage and may name the `node` that they would stand on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..._core.capacity import on_capacity
from ..._core.dimensions import DIMENSIONS, DISK, INSTANCES, Measure, on_guest_meters, on_summed_meters
from ..._core.errors import BadRequestError
from ..._core.meters import WHOLE, Meter
from ..._core.sizes import split_size
from ..._policy.values import size_unit
from ..api import formats
from ..api.cluster import Cluster
from .price import GuestPrice, Price
from .request import nearest


def price_resources(cluster: Cluster, resources: Mapping[str, Any]) -> Price:
    figures = _figures(resources)
    node = str(figures.pop("node")) if "node" in figures else None
    wanted = [measure for key, value in figures.items() for measure in _measures(key, value)]
    growth = on_summed_meters(wanted, node, running=False)
    if node:
        cluster.online(node, ", so nothing can be placed there")
        growth |= on_capacity(growth, node)
    if growth.get(Meter(INSTANCES), 0) <= 1:
        growth |= on_guest_meters(wanted)
    return Price({"resources": GuestPrice({}, growth)}, nodes=[node] if node else [])


def _figures(resources: Mapping[str, Any]) -> dict[str, Any]:
    figures = {}
    for spelling, value in resources.items():
        key = str(spelling).replace("-", "_")
        if key in figures:
            raise BadRequestError(f"resources gives {key} twice, with `-` and with `_`: leave one out")
        if value is not None:
            figures[key] = value
    return figures


def _measures(key: str, value: object) -> Iterator[Measure]:
    known = {dimension.usage_key: dimension for dimension in DIMENSIONS}
    if key not in known:
        hint = nearest(key, known) or f"It takes {', '.join(known)} and node"
        raise BadRequestError(f"resources has no key {key}. {hint}")
    dimension = known[key]
    if dimension.itemised != isinstance(value, Mapping):
        example = "a mapping, such as {tank: 32}" if dimension is DISK else "a mapping from names to counts"
        raise BadRequestError(f"resources.{key} must be {example if dimension.itemised else 'a number'}, not {value!r}")
    for item, figure in value.items() if isinstance(value, Mapping) else [(WHOLE, value)]:
        place = f"resources.{key}.{item}".rstrip(".")
        digits, unit = (size_unit(dimension.unit) and split_size(figure)) or (str(figure).strip(), dimension.unit)
        yield dimension, dimension.canonical(str(item)), formats.scaled(digits, unit, place)
