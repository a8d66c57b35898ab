# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A result of quota_info as plain, ordered data with safe text. Every output is drawn from this."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

from ...module_utils._core.dimensions import PCI
from ...module_utils._core.errors import QuotaError
from ...module_utils._core.findings import SEVERITIES, Finding
from ...module_utils._core.scopes import PER_GUEST, TOTAL
from ...module_utils._policy.accounts import of_project
from .text import UNKNOWN, UNLIMITED, figure, visible, visible_lines

NEAR: Final = 0.8


def _state(ratio: float) -> str:
    return "over" if ratio > 1 else "near" if ratio >= NEAR else "ok"


@dataclass(frozen=True)
class Meter:
    dimension: str
    scope: str
    unit: str
    used: float | None
    limit: float  # infinite when unlimited
    enforced: bool = True  # not so on a node whose capacity check is off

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


@dataclass(frozen=True)
class Guest:
    id: str
    name: str
    type: str
    node: str
    status: str
    comment: str
    cores: float | None
    memory_mib: float | None
    disk_gib: float | None


@dataclass(frozen=True)
class Boost:
    adds: str
    first: str  # empty once it has begun
    last: str
    reason: str

    @property
    def period(self) -> str:
        return f"from {self.first} until {self.last}" if self.first else f"until {self.last}"

    def __str__(self) -> str:
        return f"{self.adds} {self.period}" + (f" ({self.reason})" if self.reason else "")


@dataclass(frozen=True)
class Denial:
    time: str
    user: str
    operation: str
    message: str


@dataclass(frozen=True)
class Owner:
    """Whatever has meters: a user, a project, a group or a node."""

    kind: str
    name: str
    meters: list[Meter]
    over_quota: bool
    error: str
    pool: str
    guests: list[Guest]
    members: list[str]
    online: bool
    tier: str
    policy: str
    expires: str
    locked: bool
    boosts: list[Boost]
    capacity_check: bool
    maintenance: bool  # a node that is in it, or an account with a guest that counts as it was published for it

    @property
    def account(self) -> str:
        """As findings name it."""
        return of_project(self.name) if self.kind == "project" else self.name

    @property
    def shown_meters(self) -> list[Meter]:
        """A group is there for what it limits."""
        return [meter for meter in self.meters if self.kind != "group" or meter.limit != math.inf]

    @property
    def expiry(self) -> str:
        return f"{self.expires} (locked)" if self.locked else self.expires

    @cached_property
    def known(self) -> bool:
        return self.online and not self.error and all(meter.used is not None for meter in self.meters)

    @cached_property
    def fullest(self) -> Meter | None:
        return max((meter for meter in self.meters if meter.pressure), key=lambda meter: meter.pressure, default=None)

    @property
    def pressure(self) -> float:
        return self.fullest.pressure if self.fullest else 0

    @property
    def state(self) -> str:
        if self.over_quota or self.pressure > 1:
            return "over"
        return _state(self.pressure) if self.known else UNKNOWN


@dataclass(frozen=True)
class Report:
    users: list[Owner]
    projects: list[Owner]
    groups: list[Owner]
    nodes: list[Owner]
    findings: list[Finding]
    denials: list[Denial]

    @property
    def accounts(self) -> list[Owner]:
        return [*self.users, *self.projects]

    @property
    def owners(self) -> dict[str, list[Owner]]:
        return {"user": self.users, "project": self.projects, "group": self.groups, "node": self.nodes}


def read_report(info: Any) -> Report:
    findings = read_findings(info)
    return Report(
        users=_fullest_first("user", info.get("users", {})),
        projects=_fullest_first("project", info.get("projects", {})),
        groups=_fullest_first("group", info.get("groups", {})),
        nodes=_fullest_first("node", info.get("nodes", {})),
        findings=findings,
        denials=[_denial(denial) for denial in info.get("denials", ())],
    )


def read_findings(info: Any) -> list[Finding]:
    """The most severe first, and those that are accepted last."""
    if not isinstance(info, Mapping) or "users" not in info or "findings" not in info:
        raise QuotaError("Give the whole registered result of a quota_info task that succeeded.")
    findings = [
        Finding(
            code=visible(finding.get("code")),
            severity=visible(finding.get("severity")),
            user=visible(finding.get("user")),
            message=visible(finding.get("message")),
            about=visible(finding.get("about")),
            accepted=visible(finding.get("accepted")),
            merged=tuple(map(visible, finding.get("accounts", ()))),
        )
        for finding in info["findings"]
    ]
    return sorted(findings, key=lambda finding: (bool(finding.accepted), SEVERITIES.index(finding.severity)))


def _fullest_first(kind: str, owners: Mapping[str, Any]) -> list[Owner]:
    read = [_owner(kind, name, owner) for name, owner in owners.items()]
    # Unknown usage may be over the limit, so it must not sink out of sight.
    return sorted(read, key=lambda owner: (owner.state != "over", owner.known, -owner.pressure, owner.name))


def _owner(kind: str, name: str, owner: Mapping[str, Any]) -> Owner:
    limits, capacity_check = owner.get("limits", {}), owner.get("capacity_check", True)
    members = [
        *owner.get("members", limits.get("members", ())),
        *map("group {}".format, limits.get("member_groups", ())),
    ]
    guests = [_guest(guest) for guest in owner.get("guests", ())]
    return Owner(
        kind=kind,
        name=visible(name),
        meters=[_meter(meter, capacity_check) for meter in owner["meters"]],
        over_quota=bool(owner.get("over_quota")),
        error=visible(owner.get("error")),
        pool=visible(owner.get("pool")),
        guests=guests,
        members=[visible(member) for member in members],
        online=owner.get("online", True),
        tier=visible(owner.get("tier")),
        policy=visible(owner.get("policy")),
        expires=visible(owner.get("expires")),
        locked=bool(owner.get("locked")),
        boosts=[_boost(boost) for boost in owner.get("boosts", ())],
        capacity_check=capacity_check,
        maintenance=bool(owner.get("maintenance")) or any(guest.status == "maintenance" for guest in guests),
    )


def _boost(boost: Mapping[str, Any]) -> Boost:
    adds = ", ".join(f"{name} +{figure(amount)}" for name, amount in boost["adds"].items())
    return Boost(*map(visible, (adds, "" if boost["active"] else boost["from"], boost["until"], boost["reason"])))


def _denial(denial: Mapping[str, Any]) -> Denial:
    time = visible(denial["time"])[:16].replace("T", " ")
    return Denial(time, *(visible(denial[key]) for key in ("user", "operation", "message")))


def _meter(meter: Mapping[str, Any], enforced: bool) -> Meter:
    limit = math.inf if meter["limit"] == UNLIMITED else meter["limit"]
    return Meter(visible(meter["dimension"]), visible(meter["scope"]), meter["unit"], meter["used"], limit, enforced)


def _guest(guest: Mapping[str, Any]) -> Guest:
    usage = guest["usage"]
    return Guest(
        id=visible(guest["id"]),
        name=visible(guest["name"]),
        type=visible(guest["type"]),
        node=visible(guest["node"]),
        status=visible(guest["status"]),
        comment=visible_lines(guest["comment"]),
        cores=usage["cores"],
        memory_mib=usage["memory_mib"],
        disk_gib=usage["disk_gib"],
    )
