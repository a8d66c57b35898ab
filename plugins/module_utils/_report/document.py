# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A report as quota_info's result and back, since only plain data gets from a module to a filter."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, Final, TypeVar

from .._core.errors import QuotaError
from .._core.findings import SEVERITIES, Finding
from .model import KINDS, BoostRow, DenialRow, GuestRow, MeterRow, Owner, Report
from .text import UNLIMITED, visible, visible_lines

_METER: Final = ("dimension", "scope", "unit", "used", "limit")
_STATUS: Final = ("limits", "usage", "error", "over_quota")
_Row = TypeVar("_Row")


def as_document(report: Report) -> dict[str, Any]:
    keys = ("code", "severity", "user", "message", "accepted")
    findings = [_keys(each, *keys) | {"about": each.about, "accounts": [*each.accounts]} for each in report.findings]
    return {**by_kind(report.listed), "findings": findings}


def by_kind(owners: Iterable[Owner], kinds: Iterable[str] = KINDS) -> dict[str, Any]:
    document: dict[str, Any] = {f"{kind}s": {} for kind in kinds}
    for owner in owners:
        meters = [{key: getattr(meter, key) for key in _METER} for meter in owner.meters]
        meters = [meter | {"limit": UNLIMITED} if meter["limit"] == math.inf else meter for meter in meters]
        document[f"{owner.kind}s"][owner.name] = {**_facts(owner), "meters": meters}
    return document


def _facts(owner: Owner) -> dict[str, Any]:
    if owner.kind == "group":
        return _keys(owner, "members", *_STATUS)
    if owner.kind == "node":
        told = {"maintenance": owner.maintenance, "capacity_check": owner.capacity_check is not None}
        return _keys(owner, "online", "error", *(key for key in told if told[key]))
    account = _keys(owner, "pool", *_STATUS) | {"guests": [_guest_document(guest) for guest in owner.guests]}
    if not owner.pool:  # on Podman
        return account | _keys(owner, "admin", "disabled")
    boosts = [_boost_document(boost) for boost in owner.boosts]
    return account | _keys(owner, "tier", "policy", "expires", "expired", "locked") | {"boosts": boosts}


def _boost_document(boost: BoostRow) -> dict[str, Any]:
    keys = ("until", "active", "adds", *(("given_by", "id") if boost.given_by else ()))
    return _keys(boost, *keys) | {"from": boost.first or None, "reason": boost.reason}


def _guest_document(guest: GuestRow) -> dict[str, Any]:
    document = {key: value for key, value in vars(guest).items() if key != "vmid" or value}
    return {"usage": {key: document.pop(key) for key in ("cores", "memory_mib", "disk_gib")}, **document}


def _keys(row: object, *keys: str) -> dict[str, Any]:
    """Copy these fields of a row. Empty text is null in the result."""
    return {key: None if (value := getattr(row, key)) == "" else value for key in keys}


def read_report(info: Any) -> Report:
    """Read quota_info's result as a report, all of whose text is safe to print."""
    findings = read_findings(info)
    owners = [_owner(kind, name, owner) for kind in KINDS for name, owner in info.get(f"{kind}s", {}).items()]
    return Report(owners, findings, [_read(DenialRow, denial) for denial in info.get("denials", ())])


def read_findings(info: Any) -> list[Finding]:
    """Read the findings of quota_info's result: the most severe first, and those that are accepted last."""
    if not isinstance(info, Mapping) or "users" not in info or "findings" not in info:
        raise QuotaError("Give the whole registered result of a quota_info task that succeeded.")
    findings = [
        Finding(
            **{key: visible(each.get(key)) for key in ("code", "severity", "user", "message", "about", "accepted")},
            merged=tuple(map(visible, each.get("accounts", ()))),
            repeat=None,
        )
        for each in info["findings"]
    ]
    return sorted(findings, key=lambda finding: (bool(finding.accepted), SEVERITIES.index(finding.severity)))


def _owner(kind: str, name: str, owner: Mapping[str, Any]) -> Owner:
    limits, checked = owner.get("limits", {}), owner.get("capacity_check", True)
    members = [
        *owner.get("members", limits.get("members", ())),
        *map("group {}".format, limits.get("member_groups", ())),
    ]
    guests = [
        _read(GuestRow, {**each, **each["usage"]}, comment=visible_lines(each["comment"]))
        for each in owner.get("guests", ())
    ]
    return _read(
        Owner,
        {**owner, "kind": kind, "name": name},
        meters=[
            _read(MeterRow, each, limit=math.inf if each["limit"] == UNLIMITED else each["limit"], enforced=checked)
            for each in owner["meters"]
        ],
        guests=guests,
        members=[visible(member) for member in members],
        boosts=[_read(BoostRow, {**each, "first": each["from"]}) for each in owner.get("boosts", ())],
        capacity_check=checked,
        maintenance=bool(owner.get("maintenance")) or any(guest.status == "maintenance" for guest in guests),
    )


def _read(row: type[_Row], document: Mapping[str, Any], **given: object) -> _Row:
    """Build a row. Each field that is not given comes from the document's key of that name."""
    types = row.__annotations__
    found = {key: visible(value) if types[key] == "str" else value for key, value in document.items() if key in types}
    return row(**found | given)
