# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A period of the history as core-, GiB- and device-hours for each account and policy: a table and a CSV."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from typing import Final, NamedTuple

from ...module_utils._core.amounts import KIB, MILLI
from ...module_utils._core.errors import QuotaError
from ...module_utils._policy.accounts import project_of
from ...module_utils._report.text import figure
from .history import Period, Sum
from .spreadsheet import as_csv
from .table import aligned

_HOUR: Final = 3600
# For each field of `SampledUsage`: its name in the CSV, its title in the table, and how many of it make one unit.
_COLUMNS: Final = (
    ("core_hours", "CORE-H", MILLI),
    ("running_core_hours", "RUNNING", MILLI),
    ("memory_gib_hours", "MEMORY GiB-H", KIB),
    ("running_memory_gib_hours", "RUNNING", KIB),
    ("disk_gib_hours", "DISK GiB-H", KIB),
    ("device_hours", "DEVICE-H", 1),
    ("running_device_hours", "RUNNING", 1),
)


class _Line(NamedTuple):
    source: str
    kind: str  # user, project or policy
    name: str
    policy: str
    seconds: int  # that samples cover. For a policy, those of its best covered account
    hours: Sequence[float]


def day_of(value: object) -> date | None:
    """Read a day, as it was typed or as YAML has parsed it."""
    text = str(value or "").strip()
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise QuotaError(f"{text!r} is not a day. A statement is for whole days, written as 2027-01-31") from None


def statement_table(period: Period, rows: int) -> str:
    """Draw the statement, with at most `rows` accounts of each source, the most core-hours first. 0 is all."""
    parts = [f"Usage from {period.first} through {period.last} (UTC), in hours as allocated and as running."]
    lines = list(_lines(period))
    for source, covered in period.covered.items():
        parts.append(
            f"{source}: samples cover {figure(covered / _HOUR)} of {period.seconds // _HOUR} hours "
            f"({figure(_percent(covered, period))}%)."
            + (" The rest is not counted." if covered < period.seconds else "")
        )
        own = sorted((line for line in lines if line.source == source), key=lambda line: -line.hours[0])
        policies, accounts = ([line for line in own if (line.kind == "policy") is is_sum] for is_sum in (True, False))
        if accounts:
            more = f"\nand {len(accounts) - rows} more, in the CSV" if 0 < rows < len(accounts) else ""
            parts += [
                _table(["POLICY"], policies, period),
                _table(["ACCOUNT", "POLICY"], accounts[: max(rows, 0) or None], period) + more,
            ]
    return "\n\n".join(parts)


def statement_csv(period: Period) -> str:
    head = ("source", "kind", "name", "policy", "from", "to", "covered_hours", "covered_percent")
    days = str(period.first), str(period.last)
    rows = (
        (
            *line[:4],
            *days,
            round(line.seconds / _HOUR, 4),
            _percent(line.seconds, period),
            *(round(each, 4) for each in line.hours),
        )
        for line in _lines(period)
    )
    return as_csv([(*head, *(name for name, _title, _unit in _COLUMNS)), *rows])


def _lines(period: Period) -> Iterator[_Line]:
    for (source, policy), group in groupby(period.sums, key=lambda each: (each.source, each.policy)):
        sums = list(group)
        yield _Line(source, "policy", policy, policy, max(each.seconds for each in sums), _hours(sums))
        for each in sums:
            project = project_of(each.account)
            yield _Line(
                source, "project" if project else "user", project or each.account, policy, each.seconds, _hours([each])
            )


def _hours(sums: Sequence[Sum]) -> list[float]:
    totals = map(sum, zip(*(each.usage for each in sums), strict=True))
    return [total / unit / _HOUR for total, (_name, _title, unit) in zip(totals, _COLUMNS, strict=True)]


def _percent(seconds: int, period: Period) -> float:
    """Give a share of the period in percent, rounded down, so that 100 means all of it."""
    return math.floor(10_000 * seconds / period.seconds) / 100


def _table(head: Sequence[str], lines: Sequence[_Line], period: Period) -> str:
    def row(line: _Line) -> list[str]:
        name = f"project {line.name}" if line.kind == "project" else line.name
        names = [name, line.policy or "(none)"][-len(head) :]
        return [*names, *map(figure, line.hours), f"{figure(_percent(line.seconds, period))}%"]

    return "\n".join(aligned([[*head, *(title for _name, title, _unit in _COLUMNS), "COVERED"], *map(row, lines)]))
