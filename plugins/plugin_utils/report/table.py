# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Usage and findings for a terminal."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

from ansible.errors import AnsibleFilterError

from ...module_utils._core.findings import SEVERITIES, Finding
from ...module_utils._core.scopes import TOTAL
from ...module_utils._report.model import MeterRow, Owner, Report
from ...module_utils._report.text import figure, percent

# The dimensions that get a column, on either platform. Any other shows when it is the fullest, or a group limits it.
_COLUMNS = ("cores", "cpus", "memory", "instances", "workspaces", "running_workspaces", "disk", "storage", "pci")
# These get one when somebody has them.
_FACTS: dict[str, Callable[[Owner], str]] = {
    "TIER": lambda owner: owner.tier,
    "POLICY": lambda owner: owner.policy,
    "EXPIRES": lambda owner: owner.expiry,
    "BOOSTS": lambda owner: ", ".join(boost.period for boost in owner.boosts),
}
_MOST_DENIALS = 10


def usage_table(report: Report, rows: int) -> str:
    if not isinstance(rows, int) or rows < 0:
        raise AnsibleFilterError(f"The rows must be a positive number, or 0 for all, not {rows!r}.")
    tables = [_table(kind, owners, rows) for kind, owners in report.owners.items() if owners]
    return "\n\n".join([*(() if report.accounts else ["No user has a quota."]), *tables, *_denials(report)])


def totals_line(report: Report) -> str:
    sums = ", ".join(f"{m.dimension} {figure(m.used)}/{figure(m.limit)} {m.unit}".strip() for m in report.totals)
    at_least = "" if all(account.known for account in report.accounts) else "at least "
    return f"TOTAL of {len(report.accounts)} accounts: {at_least}{sums}"


def account_details(report: Report) -> str:
    """All that is known of each account, for a report on one or a few."""
    groups = [_table("group", report.owners["group"], 0)] if report.owners["group"] else []
    findings = ["\n".join(map(finding_line, report.findings))] if report.findings else []
    return "\n\n".join(
        [*(part for each in report.accounts for part in _details(each)), *groups, *findings, *_denials(report)]
    )


def finding_lines(findings: list[Finding], severity: str) -> list[str]:
    return [finding_line(finding) for finding in failing_findings(findings, severity)]


def failing_findings(findings: list[Finding], severity: str) -> list[Finding]:
    """List those that fail an audit at this severity."""
    if severity not in SEVERITIES:
        raise AnsibleFilterError(f"The severity must be one of {', '.join(SEVERITIES)}, not {severity!r}.")
    wanted = SEVERITIES[: SEVERITIES.index(severity) + 1]
    return [finding for finding in findings if finding.severity in wanted and not finding.accepted]


def finding_line(finding: Finding) -> str:
    return f"{'accepted' if finding.accepted else finding.severity} [{finding.code}] {finding.message}"


def _table(kind: str, owners: list[Owner], rows: int) -> str:
    shown = owners[: rows or None]
    units = {meter.family: meter.unit for owner in shown for meter in owner.shown_meters}
    families = list(units) if kind == "group" else [family for family in _COLUMNS if family in units]
    facts = [title for title, fact in _FACTS.items() if any(map(fact, shown))]
    head = [kind.upper(), *(f"{each.upper()} {units[each]}".strip() for each in families), "STATE", "FULLEST", *facts]
    lines = aligned([head, *(row for owner in shown for row in _rows(owner, families, facts))])
    if len(shown) < len(owners):
        lines.append(f"... and {len(owners) - len(shown)} more")
    return "\n".join(lines)


def _rows(owner: Owner, families: list[str], facts: list[str]) -> Iterator[tuple[str, ...]]:
    """Give an owner one row, and another for each further storage."""
    meters = [meter for meter in owner.shown_meters if owner.kind == "group" or meter.within == str(TOTAL)]
    cells = [[_cell(meter) for meter in meters if meter.family == family] or ["-"] for family in families]
    fullest = f"{percent(owner.pressure)} {owner.fullest.label}" if owner.fullest else "-"
    more = ([_FACTS[title](owner) or "-"] for title in facts)
    return zip_longest([owner.name], *cells, [_state(owner)], [fullest], *more, fillvalue="")


def _state(owner: Owner) -> str:
    state = "OVER" if owner.state == "over" else owner.state if owner.capacity_check is not False else "unchecked"
    return (state if owner.online else "offline") + (" (maintenance)" if owner.maintenance else "")


def _cell(meter: MeterRow) -> str:
    within = "" if meter.within == str(TOTAL) else f"({meter.within})"
    return " ".join(filter(None, [f"{figure(meter.used)}/{figure(meter.limit)}", meter.item, within]))


def _details(owner: Owner) -> Iterator[str]:
    facts = [
        ("state", _state(owner) + (f": {owner.error}" if owner.error else "")),
        ("pool", owner.pool),
        ("members", ", ".join(owner.members)),
        ("tier", owner.tier),
        ("policy", owner.policy),
        ("expires", owner.expiry),
        *(("boost", str(boost)) for boost in owner.boosts),
    ]
    yield "\n".join(aligned([(owner.kind.upper(), owner.name), *(fact for fact in facts if fact[1])]))
    meters = [(f"{m.label} {m.unit}", figure(m.used), figure(m.limit), m.state) for m in owner.meters]
    yield from _listing(("LIMIT", "USED", "OF", "STATE"), meters)
    guests = [
        (g.id, g.name, g.type, g.node, g.status, *map(figure, (g.cores, g.memory_mib, g.disk_gib)))
        for g in owner.guests
    ]
    yield from _listing(("GUEST", "NAME", "TYPE", "NODE", "STATUS", "CORES", "MEMORY MiB", "DISK GiB"), guests)


def _denials(report: Report) -> list[str]:
    rows = [
        (each.minute, each.user or "-", each.operation or "-", each.guests or "-", each.verdict, each.message)
        for each in report.denials[:_MOST_DENIALS]
    ]
    more = f"\n... and {len(report.denials) - len(rows)} more" if len(rows) < len(report.denials) else ""
    return [table + more for table in _listing(("DENIED (UTC)", "USER", "OPERATION", "GUEST", "VERDICT", "WHY"), rows)]


def _listing(head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return ["\n".join(aligned([head, *rows]))] if rows else []


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
