# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is new and what has cleared since the last audit, in a few lines."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Final, NamedTuple

from ansible.errors import AnsibleError

from ...module_utils._core.findings import Finding
from ...module_utils._report.model import Report
from .files import path_in, replace
from .table import failing_findings, finding_line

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
        """What identifies it, even after its figures change or several accounts' findings are merged."""
        return {(self.code, self.about, account) for account in self.accounts or [""]}


def append_changes(report: Report, severity: str, source: str, outbox: Path) -> list[str]:
    """Append the lines before they count as seen, so that a crash repeats them and never loses them."""
    memory = path_in(str(outbox.parent), source, "seen.json")
    lines, seen = _changes(report, severity, source, _read_memory(memory))
    if lines:
        outbox.parent.mkdir(parents=True, exist_ok=True)
        with open(outbox, "a", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write("".join(f"{line}\n" for line in lines))
    state = {"version": FORMAT_VERSION, "findings": [each._asdict() for each in seen]}
    replace(memory, json.dumps(state, indent=1), "0600")
    return lines


def _changes(report: Report, severity: str, source: str, before: list[Seen]) -> tuple[list[str], list[Seen]]:
    """Return the lines to send, and the findings to remember for the next run."""
    now = [*map(Seen.of, failing_findings(report.findings, severity))]
    known, present = _keys(before), _keys(map(Seen.of, report.findings))
    new = [each for each in now if not each.keys <= known]
    gone = [each for each in before if not each.keys & present]
    unseen = [each for each in gone if _out_of_sight(each, report)]
    lines = [f"new {each.line}" for each in new] + [f"cleared {each.line}" for each in gone if each not in unseen]
    if len(lines) >= MOST_LINES:
        lines[MOST_LINES - 2 :] = [f"... and {len(lines) - MOST_LINES + 2} more. The report's page has every finding"]
    head = f"Quota audit of {source}: {len(new)} new, {len(gone) - len(unseen)} cleared, {len(now)} open"
    return [head, *lines] if lines else [], [*now, *unseen]


def _keys(findings: Iterable[Seen]) -> set[tuple[str, str, str]]:
    return {key for finding in findings for key in finding.keys}


def _out_of_sight(finding: Seen, report: Report) -> bool:
    """Tell whether a finding may be gone only because its account's usage, or its node, cannot be read."""
    unknown = [owner for owner in report.listed if not owner.known]
    return any(
        owner.account in finding.accounts
        or re.search(rf"\b{owner.kind} {re.escape(owner.name)}(?![\w-])", finding.line)
        for owner in unknown
    )


def _read_memory(path: Path) -> list[Seen]:
    if not path.exists() or not (stored := path.read_text(encoding="utf-8")):
        return []
    try:
        state = json.loads(stored)
        if state["version"] == FORMAT_VERSION:
            return [Seen(**entry) for entry in state["findings"]]
        fault = f"it has format {state['version']}, from a newer release"
    except (ValueError, KeyError, TypeError):
        fault = "it is damaged"
    raise AnsibleError(f"Cannot read {path}: {fault}. Remove it to have every finding reported anew")
