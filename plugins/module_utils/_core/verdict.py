# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The answer to a request, and the words in which a refusal is explained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from .meters import ANY, Limits, Meter
from .scopes import CAPACITY, NODE, ONBOOT, PER_GUEST, RUNNING, TOTAL, Scope

_PLACES = {
    TOTAL: "",
    NODE: " on node {}",
    PER_GUEST: " in one guest",
    RUNNING: " among running guests",
    ONBOOT: " among the guests that start at boot",
    CAPACITY: " in the capacity of {}",
}


@dataclass(frozen=True, kw_only=True)
class Violation:
    """One reason for a denial. Figures are in the policy's units, or None for a rule that has none, such as a pin."""

    dimension: str
    scope: str = str(TOTAL)
    limit: float | None = None
    used: float | None = None
    held: float | None = None
    requested: float | None = None
    message: str

    @classmethod
    def on(cls, meter: Meter, scope: str, message: str, **amounts: int) -> Violation:
        """Make one for a meter. `amounts` are any of `limit`, `used`, `held` and `requested`."""
        figures = {name: meter.dimension.figure(amount) for name, amount in amounts.items()}
        return cls(dimension=meter.name, scope=scope, message=message, **figures)


@dataclass(frozen=True)
class Verdict:
    violations: tuple[Violation, ...] = ()
    usage: Mapping[str, Any] = field(default_factory=dict)  # empty when the answer did not depend on it
    growth: Mapping[str, Any] = field(default_factory=dict)  # in the shape of usage
    hold: str | None = None
    pool: str | None = None

    @property
    def admitted(self) -> bool:
        return not self.violations

    @property
    def message(self) -> str:
        return "; ".join(violation.message for violation in self.violations)

    def document(self) -> dict[str, Any]:
        return {
            "admitted": self.admitted,
            "pool": self.pool,
            "usage": dict(self.usage),
            "growth": dict(self.growth),
            "hold": self.hold,
            "violations": [asdict(violation) for violation in self.violations],
        }


def number(meter: Meter, amount: int) -> str:
    """Write an amount in the policy's unit: short, but never so short that one which is not whole looks whole."""
    figure = meter.dimension.figure(amount)
    if isinstance(figure, int):
        return str(figure)
    short = round(figure, 3)
    return f"{figure:.12f}".rstrip("0") if short.is_integer() else str(short)


def noun(meter: Meter, amount: int) -> str:
    one, many = meter.dimension.nouns
    words = one if amount == meter.dimension.unit else many
    return words.format(meter.item) if meter.item else words.replace("on storage {}", "of disk")


def place(meter: Meter, group: str | None = None) -> str:
    return _PLACES[Scope(meter.scope.kind)].format(meter.scope.node) + (
        f" in the budget of group {group}" if group else ""
    )


def scope_name(meter: Meter, group: str | None) -> str:
    if group is None:
        return str(meter.scope)
    return f"group:{group}" if meter.scope == TOTAL else f"group:{group}/{meter.scope}"


def _not_granted(meter: Meter, limits: Limits) -> str:
    key = meter.dimension.key
    if not meter.scope.is_a(NODE):
        return f"the policy grants none: give it under `{key}`"
    scopes = {other.scope for other in limits.listed if other.scope.is_a(NODE) and other.scope.node != ANY}
    nodes = sorted(scope.node for scope in scopes if limits.of(meter._replace(scope=scope)) != 0)
    granted = f"it on {', '.join(nodes)}, not on this node" if nodes else "none on this node"
    return f"the policy grants {granted}: use another, or give it under `nodes.{meter.scope.node}.{key}`"


def does_not_fit(
    user: str, meter: Meter, group: str | None, limits: Limits, *, limit: int, used: int, held: int, requested: int
) -> Violation:
    verb = "does" if requested == meter.dimension.unit else "do"
    message = f"{user}: {number(meter, requested)} more {noun(meter, requested)} {verb} not fit{place(meter, group)}: "
    message += f"{number(meter, used)} of {number(meter, limit)} are in use"
    if held:
        message += f" and {number(meter, held)} held for other requests"
    if meter.scope == ONBOOT:
        message += ' (the limits for running guests hold for these too: turn "Start at boot" off for one)'
    elif limit == 0 and not meter.scope.is_a(CAPACITY):
        message += f" ({_not_granted(meter, limits)})"
    scope = scope_name(meter, group)
    return Violation.on(meter, scope, message, limit=limit, used=used, held=held, requested=requested)


def over_limit(user: str, meter: Meter, group: str | None, *, limit: int, used: int) -> Violation:
    uses = f"uses {number(meter, used)} {noun(meter, used)}{place(meter, group)}"
    message = f"{user}: {uses}, over the limit of {number(meter, limit)}"
    return Violation.on(meter, scope_name(meter, group), message, limit=limit, used=used)
