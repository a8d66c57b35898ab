# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is new and what has cleared since the last audit, in a few lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Final, NamedTuple

from ansible.errors import AnsibleError

from ...module_utils._core.findings import Finding
from ...module_utils._report.model import Report
from .table import counting, finding_line

FORMAT_VERSION: Final = 1
MOST_LINES: Final = 9


class Seen(NamedTuple):
    """A finding that has been reported."""

    code: str
    about: str
    accounts: list[str]
    line: str

    @classmethod
    def of(cls, finding: Finding) -> Seen:
        return cls(finding.code, finding.about, list(finding.accounts), finding_line(finding))

    @property
    def keys(self) -> set[tuple[str, str, str]]:
        """These outlast a change of figures, and the merging of several accounts' findings into one."""
        return {(self.code, self.about, account) for account in self.accounts or [""]}


def changes(report: Report, severity: str, source: str, stored: str | None) -> tuple[list[str], str]:
    """The lines to send, and what to store for the next run. `stored` is None on the first."""
    before, now = _decode(stored) if stored else [], [*map(Seen.of, counting(report.findings, severity))]
    known, present = _keys(before), _keys(map(Seen.of, report.findings))
    new = [each for each in now if not each.keys <= known]
    gone = [each for each in before if not each.keys & present]
    unseen = [each for each in gone if _out_of_sight(each, report)]
    lines = [f"new {each.line}" for each in new] + [f"cleared {each.line}" for each in gone if each not in unseen]
    if len(lines) >= MOST_LINES:
        lines[MOST_LINES - 2 :] = [f"... and {len(lines) - MOST_LINES + 2} more. The report's page has every finding"]
    head = f"Quota audit of {source}: {len(new)} new, {len(gone) - len(unseen)} cleared, {len(now)} open"
    state = {"version": FORMAT_VERSION, "findings": [each._asdict() for each in (*now, *unseen)]}
    return [head, *lines] if lines else [], json.dumps(state, indent=1)


def _keys(findings: Iterable[Seen]) -> set[tuple[str, str, str]]:
    return {key for finding in findings for key in finding.keys}


def _out_of_sight(finding: Seen, report: Report) -> bool:
    """A finding has not cleared just because its account's usage, or its node, cannot be read."""
    unknown = [owner for owner in report.listed if not owner.known]
    return any(
        owner.account in finding.accounts
        or re.search(rf"\b{owner.kind} {re.escape(owner.name)}(?![\w-])", finding.line)
        for owner in unknown
    )


def _decode(stored: str) -> list[Seen]:
    try:
        state = json.loads(stored)
        if state["version"] != FORMAT_VERSION:
            raise AnsibleError(f"it has format {state['version']}, from a newer release")
        return [Seen(**entry) for entry in state["findings"]]
    except (ValueError, KeyError, TypeError):
        raise AnsibleError("it is damaged") from None
