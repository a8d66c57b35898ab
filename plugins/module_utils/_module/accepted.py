# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Findings that an operator has accepted. They stay in a report, and fail no audit."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from .._core.errors import QuotaError
from .._core.findings import Finding, Review, summarised
from .._policy import accounts

UNUSED = "unused_acceptance"
_INCOMPLETE = ("usage_unknown", "check_skipped")


@dataclass(frozen=True)
class Acceptance:
    code: str
    account: str | None  # None: whoever's
    about: str | None
    reason: str | None
    until: date | None

    @classmethod
    def parse(cls, entry: Mapping[str, Any]) -> Acceptance:
        code, until = entry["code"].strip(), entry["until"]
        try:
            last_day = date.fromisoformat(until.strip()) if until else None
        except ValueError:
            raise QuotaError(f"The accepted {code} has until: {until}. Write a date such as 2027-06-30") from None
        account = accounts.of_project(entry["project"].strip()) if entry["project"] else (entry["user"] or "").strip()
        return cls(code, account or None, entry["about"], entry["reason"], last_day)

    def covers(self, finding: Finding) -> bool:
        abouts = (None, finding.about, finding.repeat and finding.repeat.about)
        return self.code == finding.code and self.account in (None, finding.user) and self.about in abouts

    def __str__(self) -> str:
        return " ".join(
            filter(None, [self.code, self.account and f"of {self.account}", self.about and f"about {self.about}"])
        )


def review_with(entries: Iterable[Mapping[str, Any]], today: date, *, whole: bool) -> Review:
    """Make a review that marks what these entries accept. Only a `whole` audit reports those that match nothing."""
    acceptances = [Acceptance.parse(entry) for entry in entries]

    def review(findings: list[Finding]) -> list[Finding]:
        findings = [*findings, *(_unused(findings, acceptances) if whole else ())]
        return summarised(_marked(each, [one for one in acceptances if one.covers(each)], today) for each in findings)

    return review


def _marked(finding: Finding, covering: list[Acceptance], today: date) -> Finding:
    if not covering:
        return finding
    entry = max(covering, key=lambda entry: entry.until or date.max)
    if entry.until and entry.until < today:
        lapsed = f" (accepted until {entry.until})"
        cause, repeat = finding.cause and finding.cause + lapsed, finding.repeat
        repeat = repeat and repeat._replace(after=repeat.after + lapsed)
        return finding._replace(message=finding.message + lapsed, cause=cause, repeat=repeat)
    return finding._replace(
        accepted=(entry.reason or "no reason given") + (f", until {entry.until}" if entry.until else "")
    )


def _unused(findings: Collection[Finding], acceptances: Iterable[Acceptance]) -> list[Finding]:
    """Report each acceptance that matches nothing, unless the audit could not see whether its fault is gone."""
    unseen = {each.user for each in findings if each.code in _INCOMPLETE}
    return [
        Finding(
            UNUSED,
            "warning",
            None,
            f"The accepted finding {entry} matches nothing. Remove it from `quota_report_accepted`, or correct it",
            about=str(entry),
        )
        for entry in acceptances
        if not any(map(entry.covers, findings))
        if not (unseen if entry.account is None else entry.account in unseen)
    ]
