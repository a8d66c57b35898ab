# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The order that every entrance keeps: admit, log, and only then act. What cannot be logged is taken back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._core.errors import QuotaError
from .._core.verdict import Verdict
from .._host.audit_log import AuditLogError, AuditWriter
from .._policy.accounts import project_of


def who_pays(account: str | None, user: str | None) -> dict[str, str | None]:
    """The log's keys for an account. `user` is the person who asks, which matters only for a project."""
    project = account and project_of(account)
    return {"user": user, "project": project} if project else {"user": account}


def admit_and_log(
    audit: AuditWriter, facts: dict[str, Any], admit: Callable[[], Verdict], release: Callable[[str], object]
) -> Verdict:
    """Admit, and log the outcome. `admit` may add to the `facts`. `release` takes the id of a hold."""
    try:
        verdict = admit()
    except QuotaError as error:
        log_decisions(audit, [(facts, error)])
        raise
    try:
        log_decisions(audit, [(facts, verdict)])
    except AuditLogError:
        if verdict.hold:
            release(verdict.hold)
        raise
    return verdict


def log_decisions(audit: AuditWriter, outcomes: Iterable[tuple[Mapping[str, Any], Verdict | QuotaError]]) -> None:
    """Write a line for each admission, from its facts and its outcome."""
    lines = [
        {**facts, "verdict": "error", "message": str(outcome)}
        if isinstance(outcome, QuotaError)
        else {**facts, "verdict": "admitted" if outcome.admitted else "denied", **outcome.document()}
        for facts, outcome in outcomes
    ]
    audit.record_all("decision", lines)
