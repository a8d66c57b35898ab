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
    """`admit` may add to the `facts`. `release` takes the id of a hold."""
    try:
        verdict = admit()
    except QuotaError as error:
        log_decision(audit, [{**facts, "verdict": "error", "message": str(error)}])
        raise
    line = {**facts, "verdict": "admitted" if verdict.admitted else "denied", **verdict.document()}
    log_decision(audit, [line], undo=lambda: verdict.hold and release(verdict.hold))
    return verdict


def log_decision(
    audit: AuditWriter, lines: Iterable[Mapping[str, Any]], undo: Callable[[], object] = lambda: None
) -> None:
    """Write one line for each account that pays. If that fails, `undo` gives back the holds."""
    try:
        audit.record_all("decision", lines)
    except AuditLogError:
        undo()
        raise
