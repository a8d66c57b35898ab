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

from ansible.errors import AnsibleFilterError

from ...module_utils._core.findings import SEVERITIES, Finding
from ...module_utils._core.scopes import PER_GUEST, TOTAL
from .text import UNKNOWN, UNLIMITED, visible, visible_lines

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

    @property
    def ratio(self) -> float | None:
        """The share of the limit that is used, where there is such a thing."""
        if self.used is None or self.limit == math.inf:
            return None
        if self.limit == 0:
            return math.inf if self.used else None
        return self.used / self.limit

    @property
    def pressure(self) -> float:
        """How close this brings its owner to a denial. A guest of the largest allowed size uses nothing up."""
        ratio = self.ratio or 0
        return 0 if self.scope == str(PER_GUEST) and ratio <= 1 else ratio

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
class Owner:
    """Whatever has meters: a user, a group or a node."""

    name: str
    meters: list[Meter]
    over_quota: bool
    error: str
    pool: str
    guests: list[Guest]
    members: list[str]
    online: bool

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
    groups: list[Owner]
    nodes: list[Owner]
    findings: list[Finding]

    @property
    def owners(self) -> dict[str, list[Owner]]:
        return {"user": self.users, "group": self.groups, "node": self.nodes}


def read_report(info: Any) -> Report:
    findings = read_findings(info)
    return Report(
        users=_fullest_first(info["users"]),
        groups=_fullest_first(info.get("groups", {})),
        nodes=_fullest_first(info.get("nodes", {})),
        findings=findings,
    )


def read_findings(info: Any) -> list[Finding]:
    """The gravest first."""
    if not isinstance(info, Mapping) or "users" not in info or "findings" not in info:
        raise AnsibleFilterError("Give the whole registered result of a quota_info task that succeeded.")
    findings = [
        Finding(*(visible(finding.get(key)) for key in ("code", "severity", "user", "message")))
        for finding in info["findings"]
    ]
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def _fullest_first(owners: Mapping[str, Any]) -> list[Owner]:
    read = [_owner(name, owner) for name, owner in owners.items()]
    # Unknown usage may be over the limit, so it must not sink out of sight.
    return sorted(read, key=lambda owner: (owner.state != "over", owner.known, -owner.pressure, owner.name))


def _owner(name: str, owner: Mapping[str, Any]) -> Owner:
    return Owner(
        name=visible(name),
        meters=[_meter(meter) for meter in owner["meters"]],
        over_quota=bool(owner.get("over_quota")),
        error=visible(owner.get("error")),
        pool=visible(owner.get("pool")),
        guests=[_guest(guest) for guest in owner.get("guests", ())],
        members=[visible(member) for member in owner.get("members", ())],
        online=owner.get("online", True),
    )


def _meter(meter: Mapping[str, Any]) -> Meter:
    limit = math.inf if meter["limit"] == UNLIMITED else meter["limit"]
    return Meter(visible(meter["dimension"]), visible(meter["scope"]), meter["unit"], meter["used"], limit)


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
