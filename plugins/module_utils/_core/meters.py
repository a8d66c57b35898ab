# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A meter is one thing that can be limited: a dimension, maybe one item of it, within a scope."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Final, NamedTuple, TypeAlias

from .amounts import UNLIMITED, Limit
from .footprint import Footprint
from .scopes import NODE, ONBOOT, RUNNING, TOTAL, Scope, on_node

WHOLE: Final = ""  # the item of a plain dimension, and the sum over the items of an itemised one
ANY: Final = "*"  # in limits: each item, or each node, that has no limit of its own


@dataclass(frozen=True, eq=False, repr=False)
class Dimension:
    name: str  # in violations
    key: str  # in a policy; with `_` for `-`, in usage
    nouns: tuple[str, str]  # in messages, for one and for many; `{}` stands for the item
    measure: Callable[[Footprint], Mapping[str, int]]  # item -> amount
    unit: int = 1  # the amount that 1 stands for in a policy
    fractional: bool = False
    itemised: bool = False  # limited per storage, model or device; once some are listed, the rest are denied
    canonical: Callable[[str], str] = str  # the one spelling of an item
    absent: Limit = 0  # the total for a record that does not name it
    scopes: tuple[Scope, ...] = (NODE,)  # where it can be limited, besides in total
    nested: bool = False  # a policy gives all its limits under its own key, as in `backups: {total: 6, per-guest: 2}`
    on_demand: bool = False  # counting it takes requests of its own, so it is counted only where it matters
    cumulative: bool = False  # two requests on one guest can both add to it; otherwise the later one sets it

    def __repr__(self) -> str:
        return self.name

    @property
    def usage_key(self) -> str:
        return self.key.replace("-", "_")

    def figure(self, amount: int) -> int | float:
        """An amount in the policy's unit, not rounded."""
        whole, rest = divmod(amount, self.unit)
        return amount / self.unit if rest else whole


class Meter(NamedTuple):
    dimension: Dimension
    item: str = WHOLE
    scope: Scope = TOTAL

    @property
    def name(self) -> str:
        return f"{self.dimension.name}.{self.item}" if self.item else self.dimension.name


Amounts: TypeAlias = Mapping[Meter, int]


@dataclass(frozen=True)
class Limits:
    """Limits by meter. One that is not listed is unlimited: a parser writes out each denial that silence implies."""

    listed: Mapping[Meter, Limit] = field(default_factory=dict)

    def of(self, meter: Meter) -> Limit:
        if meter.scope == ONBOOT:
            meter = meter._replace(scope=RUNNING)
        dimension, item, scope = meter
        limit = self.listed.get(meter, self.listed.get(Meter(dimension, ANY, scope)))
        if limit is None and scope.is_a(NODE):
            limit = self.listed.get(Meter(dimension, item, on_node(ANY)))
        return UNLIMITED if limit is None else limit

    def bind(self, amounts: Amounts) -> bool:
        """Whether any of these meters has a limit."""
        return any(self.of(meter) is not UNLIMITED for meter in amounts)
