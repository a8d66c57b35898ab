# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Usage and findings for a terminal."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from itertools import zip_longest

from ansible.errors import AnsibleFilterError

from ...module_utils._core.findings import SEVERITIES, Finding
from ...module_utils._core.scopes import TOTAL
from .model import Meter, Owner, Report
from .text import figure, percent

# The dimensions that get a column, on either platform. Any other shows when it is the fullest.
_COLUMNS = ("cores", "cpus", "memory", "instances", "workspaces", "running_workspaces", "disk", "storage")


def usage_table(report: Report, rows: int) -> str:
    if not isinstance(rows, int) or rows < 0:
        raise AnsibleFilterError(f"The rows must be a positive number, or 0 for all, not {rows!r}.")
    tables = [_table(kind, owners, rows) for kind, owners in report.owners.items() if owners]
    return "\n\n".join(tables if report.users else ["No user has a quota.", *tables])


def finding_lines(findings: list[Finding], severity: str) -> list[str]:
    if severity not in SEVERITIES:
        raise AnsibleFilterError(f"The severity must be one of {', '.join(SEVERITIES)}, not {severity!r}.")
    wanted = SEVERITIES[: SEVERITIES.index(severity) + 1]
    return [f"{found.severity} [{found.code}] {found.message}" for found in findings if found.severity in wanted]


def _table(kind: str, owners: list[Owner], rows: int) -> str:
    shown = owners[: rows or None]
    units = {meter.family: meter.unit for owner in shown for meter in owner.meters}
    families = [family for family in _COLUMNS if family in units]
    head = [kind.upper(), *(f"{family.upper()} {units[family]}".strip() for family in families), "STATE", "FULLEST"]
    lines = _aligned([head, *(row for owner in shown for row in _rows(owner, families))])
    if len(shown) < len(owners):
        lines.append(f"... and {len(owners) - len(shown)} more")
    return "\n".join(lines)


def _rows(owner: Owner, families: list[str]) -> Iterator[tuple[str, ...]]:
    """One row, and another for each further storage."""
    totals = [meter for meter in owner.meters if meter.within == str(TOTAL)]
    cells = [[_cell(meter) for meter in totals if meter.family == family] or ["-"] for family in families]
    state = "offline" if not owner.online else "OVER" if owner.state == "over" else owner.state
    fullest = f"{percent(owner.pressure)} {owner.fullest.label}" if owner.fullest else "-"
    return zip_longest([owner.name], *cells, [state], [fullest], fillvalue="")


def _cell(meter: Meter) -> str:
    return f"{figure(meter.used)}/{figure(meter.limit)} {meter.item}".strip()


def _aligned(rows: list[list[str] | tuple[str, ...]]) -> list[str]:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
