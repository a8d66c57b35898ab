# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Usage against limits, in the policy's units. quota_info returns it, and every output and the portal render it."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Final

from .._core.amounts import UNLIMITED
from .._core.dimensions import PCI
from .._core.findings import Finding, some
from .._core.meters import Amounts, Limits, Meter
from .._core.scopes import PER_GUEST, TOTAL
from .._core.verdict import scope_name
from .._policy.accounts import of_project
from .text import UNKNOWN, figure, visible
from .units import UNITS

ACCOUNT_KINDS: Final = ("user", "project")
KINDS: Final = (*ACCOUNT_KINDS, "group", "node")
NEAR: Final = 0.8


def _state(ratio: float) -> str:
    return "over" if ratio > 1 else "full" if ratio == 1 else "near" if ratio >= NEAR else "ok"


@dataclass(frozen=True)
class MeterRow:
    dimension: str
    scope: str
    unit: str
    used: float | None
    limit: float  # infinite when unlimited
    enforced: bool = True  # not so on a node whose capacity check is off
    meter: Meter | None = None  # what the names stand for. It is not part of quota_info's result

    @property
    def family(self) -> str:
        return self.dimension.partition(".")[0]

    @property
    def item(self) -> str:
        return self.dimension.partition(".")[2]

    @property
    def within(self) -> str:
        """The scope, less the part that only names the group or node that owns the meter."""
        return re.sub("^(group|capacity):[^/]*/?", "", self.scope) or str(TOTAL)

    @property
    def label(self) -> str:
        return self.dimension if self.within == str(TOTAL) else f"{self.dimension} ({self.within})"

    @cached_property
    def ratio(self) -> float | None:
        """The share of the limit that is used, where there is such a thing."""
        if self.used is None or self.limit == math.inf:
            return None
        if self.limit == 0:
            return math.inf if self.used else None
        return self.used / self.limit

    @cached_property
    def pressure(self) -> float:
        """How close this brings its owner to a denial.

        A guest of the largest allowed size uses nothing up, and neither does the one device that was granted.
        """
        ratio = (self.ratio or 0) if self.enforced else 0
        meant_to_be_full = self.scope == str(PER_GUEST) or (self.family == PCI.name and self.limit == 1)
        return 0 if meant_to_be_full and ratio <= 1 else ratio

    @property
    def state(self) -> str:
        return UNKNOWN if self.used is None else _state(self.pressure)


def meter_rows(
    meters: Iterable[Meter], limits: Limits, used: Amounts, unknown: Collection[Meter] = (), group: str | None = None
) -> list[MeterRow]:
    """Make a row for each meter. The usage on an `unknown` one is None, never 0."""
    return [
        MeterRow(
            meter.name,
            scope_name(meter, group),
            UNITS.get(meter.dimension.unit, ""),
            None if meter in unknown else meter.dimension.figure(used.get(meter, 0)),
            math.inf if (limit := limits.of(meter)) is UNLIMITED else meter.dimension.figure(limit),
            meter=meter,
        )
        for meter in meters
    ]


@dataclass(frozen=True)
class GuestRow:
    id: str
    name: str
    type: str
    node: str
    status: str
    comment: str
    cores: float | None
    memory_mib: float | None
    disk_gib: float | None
    vmid: int | None = None


@dataclass(frozen=True)
class BoostRow:
    adds: Mapping[str, float]  # by dimension
    first: str
    until: str
    active: bool
    reason: str
    given_by: str = ""  # a manager or an admin. One in the policy has neither this nor an id
    id: str = ""

    @property
    def why(self) -> str:
        """` (thesis; given by ann@ldap)`, or nothing."""
        said = "; ".join(filter(None, (self.reason, self.given_by and f"given by {self.given_by}")))
        return f" ({said})" if said else ""

    @property
    def period(self) -> str:
        return f"until {self.until}" if self.active else f"from {self.first} until {self.until}"

    def __str__(self) -> str:
        adds = ", ".join(f"{visible(name)} +{figure(amount)}" for name, amount in self.adds.items())
        return f"{adds} {self.period}{self.why}"


@dataclass(frozen=True)
class DenialRow:
    time: str
    user: str
    operation: str
    message: str
    verdict: str = "denied"
    vmids: Sequence[int] = ()

    @property
    def guests(self) -> str:
        return some(self.vmids)

    @property
    def minute(self) -> str:
        return self.time[:16].replace("T", " ")


@dataclass(frozen=True)
class Owner:
    """A user, a project, a group or a node, with its meters. Its fields are named as in quota_info's result."""

    kind: str
    name: str
    meters: Sequence[MeterRow] = ()
    limits: Mapping[str, Any] = field(default_factory=dict)
    usage: Mapping[str, Any] | None = None
    over_quota: bool | None = None
    error: str = ""
    pool: str = ""
    guests: Sequence[GuestRow] = ()
    members: Sequence[str] = ()
    tier: str = ""
    policy: str = ""
    expires: str = ""
    expired: bool = False
    locked: bool = False
    boosts: Sequence[BoostRow] = ()
    admin: bool = False
    disabled: bool = False
    online: bool = True
    capacity_check: bool | None = None  # None where there is no such check to turn off
    maintenance: bool = False  # a node that is in it, or an account with a guest that counts as it was published for it

    @property
    def account(self) -> str:
        """Its name as findings have it, such as `project vision-lab`."""
        return of_project(self.name) if self.kind == "project" else self.name

    @property
    def shown_meters(self) -> list[MeterRow]:
        """The meters to draw: of a group's, only those that it limits."""
        return [meter for meter in self.meters if self.kind != "group" or meter.limit != math.inf]

    @property
    def closed(self) -> bool:
        """It has expired, so none of its room can be used."""
        return self.expired or self.locked

    @property
    def expiry(self) -> str:
        return f"{self.expires} (locked)" if self.locked else self.expires

    @cached_property
    def known(self) -> bool:
        return self.online and not self.error and all(meter.used is not None for meter in self.meters)

    @cached_property
    def fullest(self) -> MeterRow | None:
        return max((meter for meter in self.meters if meter.pressure), key=lambda meter: meter.pressure, default=None)

    @property
    def pressure(self) -> float:
        return self.fullest.pressure if self.fullest else 0

    @property
    def state(self) -> str:
        if self.over_quota or self.pressure > 1:
            return "over"
        if self.closed:
            return "locked" if self.locked else "expired"
        return _state(self.pressure) if self.known else UNKNOWN


@dataclass(frozen=True)
class Report:
    listed: Sequence[Owner]
    findings: list[Finding]
    denials: Sequence[DenialRow] = ()

    @cached_property
    def owners(self) -> dict[str, list[Owner]]:
        """The owners by kind, the fullest first. Unknown usage may be over the limit, so it is kept near the top."""
        ordered = sorted(self.listed, key=lambda o: (o.state != "over", o.known, o.closed, -o.pressure, o.name))
        return {kind: [owner for owner in ordered if owner.kind == kind] for kind in KINDS}

    @property
    def accounts(self) -> list[Owner]:
        return [*self.owners["user"], *self.owners["project"]]

    @property
    def totals(self) -> list[MeterRow]:
        """Usage and limits, summed over the accounts. What is unknown adds nothing."""
        sums: dict[str, MeterRow] = {}
        for meter in (meter for account in self.accounts for meter in account.meters if meter.scope == str(TOTAL)):
            before = sums.get(meter.dimension) or replace(meter, used=0, limit=0)
            used = (before.used or 0) + (meter.used or 0)
            sums[meter.dimension] = replace(meter, used=used, limit=before.limit + meter.limit)
        return list(sums.values())
