# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A result of quota_info as plain, ordered data with safe text. Every output is drawn from this."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

from ansible.errors import AnsibleFilterError

from ...module_utils._core.meters import PER_GUEST, TOTAL
from .text import UNKNOWN, UNLIMITED, visible, visible_lines

SEVERITIES: Final = ("error", "warning", "info")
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
    def label(self) -> str:
        return self.dimension if self.scope == TOTAL else f"{self.dimension} ({self.scope})"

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
        return 0 if self.scope == PER_GUEST and ratio <= 1 else ratio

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
    known: bool
    over_quota: bool = False
    pool: str = ""
    error: str = ""
    guests: tuple[Guest, ...] = ()
    members: tuple[str, ...] = ()
    online: bool = True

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
class Finding:
    severity: str
    code: str
    user: str
    message: str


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
        users=_fullest_first(_user(name, user) for name, user in info["users"].items()),
        groups=_fullest_first(_group(name, group) for name, group in info.get("groups", {}).items()),
        nodes=_fullest_first(_node(name, node) for name, node in info.get("nodes", {}).items()),
        findings=findings,
    )


def read_findings(info: Any) -> list[Finding]:
    """The gravest first."""
    if not isinstance(info, Mapping) or "users" not in info or "findings" not in info:
        raise AnsibleFilterError("Give the whole registered result of a quota_info task that succeeded.")
    findings = [
        Finding(*(visible(finding.get(key)) for key in ("severity", "code", "user", "message")))
        for finding in info["findings"]
    ]
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def _fullest_first(owners: Iterable[Owner]) -> list[Owner]:
    # Unknown usage may be over the limit, so it must not sink out of sight.
    return sorted(owners, key=lambda owner: (owner.state != "over", owner.known, -owner.pressure, owner.name))


def _user(name: str, user: Mapping[str, Any]) -> Owner:
    return Owner(
        visible(name),
        _meters(user),
        known=user["over_quota"] is not None,
        over_quota=bool(user["over_quota"]),
        pool=visible(user.get("pool")),
        error=visible(user.get("error")),
        guests=tuple(_guest(guest) for guest in user["guests"] or ()),
    )


def _group(name: str, group: Mapping[str, Any]) -> Owner:
    meters = _meters(group)
    return Owner(visible(name), meters, _all_known(meters), members=tuple(map(visible, group["members"])))


def _node(name: str, node: Mapping[str, Any]) -> Owner:
    meters = _meters(node)
    return Owner(visible(name), meters, node["online"] and _all_known(meters), online=node["online"])


def _all_known(meters: list[Meter]) -> bool:
    return all(meter.used is not None for meter in meters)


def _meters(owner: Mapping[str, Any]) -> list[Meter]:
    return [
        Meter(
            visible(meter["dimension"]),
            visible(meter["scope"]),
            meter["unit"],
            meter["used"],
            math.inf if meter["limit"] == UNLIMITED else meter["limit"],
        )
        for meter in owner["meters"]
    ]


def _guest(guest: Mapping[str, Any]) -> Guest:
    usage = guest["usage"] or {}
    return Guest(
        id=visible(guest["id"]),
        name=visible(guest["name"]),
        type=visible(guest["type"]),
        node=visible(guest["node"]),
        status=visible(guest["status"]),
        comment=visible_lines(guest["comment"]),
        cores=usage.get("cores"),
        memory_mib=usage.get("memory_mib"),
        disk_gib=usage.get("disk_gib"),
    )
