# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Meters, guests and accounts as CSV."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from ansible.errors import AnsibleFilterError

from ...module_utils._report.model import Report
from ...module_utils._report.text import UNKNOWN, UNLIMITED


def usage_csv(report: Report, rows: str) -> str:
    tables = {"meters": _meters, "guests": _guests, "accounts": _accounts}
    if rows not in tables:
        raise AnsibleFilterError(f"The rows must be accounts, meters or guests, not {rows!r}.")
    return as_csv(tables[rows](report))


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_cell, row) for row in rows)
    return output.getvalue()


def _meters(report: Report) -> Iterator[Sequence[object]]:
    yield "kind", "name", "pool", "dimension", "scope", "unit", "used", "limit", "state"
    for owner in chain(*report.owners.values()):
        whose = owner.kind, owner.name, owner.pool
        for m in owner.meters:
            yield *whose, m.dimension, m.scope, m.unit, m.used, m.limit, m.state
        if owner.maintenance or not owner.meters:
            yield *whose, "", "", "", "", "", "maintenance" if owner.maintenance else owner.state


def _guests(report: Report) -> Iterator[Sequence[object]]:
    yield "user", "id", "name", "type", "node", "status", "cores", "memory_mib", "disk_gib", "comment"
    for user in report.accounts:
        for g in user.guests:
            yield user.account, g.id, g.name, g.type, g.node, g.status, g.cores, g.memory_mib, g.disk_gib, g.comment


def _accounts(report: Report) -> Iterator[Sequence[object]]:
    yield "kind", "name", "pool", "tier", "policy", "expires", "boosts", "members", "state"
    for a in report.accounts:
        boosts = "; ".join(map(str, a.boosts))
        state = f"{a.state} (maintenance)" if a.maintenance else a.state
        yield a.kind, a.name, a.pool, a.tier, a.policy, a.expires, boosts, ", ".join(a.members), state


def _cell(value: object) -> object:
    if value is None:
        return UNKNOWN
    if value == math.inf:
        return UNLIMITED
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # a spreadsheet would run it as a formula, quoted or not
    return value
