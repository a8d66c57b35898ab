# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the staff's page shows: a row for each account, the totals of each policy, and the form for a boost."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from typing import Final, NamedTuple

from ...plugins.module_utils._core.grouping import grouped
from ...plugins.module_utils._core.meters import ANY, Meter
from ...plugins.module_utils._core.scopes import TOTAL
from ...plugins.module_utils._policy.given_boosts import BoostRules, GivenBoost, can_raise
from ...plugins.module_utils._policy.keys import is_allow_list
from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._report import units
from ...plugins.module_utils._report.model import MeterRow, Report
from .standing import Standing
from .words import used_of_limit

USUAL_DAYS: Final = 7
_BLOCKED: Final = ("locked", "expired", "over", "unknown", "full")


class AccountRow(NamedTuple):
    standing: Standing
    people: str  # a project's members
    fullest: str  # `CPU cores: 7 of 8`
    running: list[str]  # the names of those guests

    @property
    def kinds(self) -> list[str]:
        """The cases that apply to the account, by which the page filters and counts."""
        owner = self.standing.owner
        cases = {
            "blocked": self.standing.badge.state in _BLOCKED,
            "running": self.running,
            "empty": owner.known and not owner.guests,
        }
        return [kind for kind, applies in cases.items() if applies]


class PolicyRows(NamedTuple):
    name: str
    rows: list[AccountRow]
    totals: list[tuple[str, str]]  # `Memory`, `12 of 64 GiB`


class BoostField(NamedTuple):
    key: str  # in a boost
    item: str  # beneath that key, if any
    title: str
    unit: str
    left: str | None  # of the cap. None: there is none
    cap: str | None


class BoostForm(NamedTuple):
    fields: list[BoostField]
    today: date
    until: date
    latest: date | None


def by_policy(standings: Iterable[Standing]) -> list[PolicyRows]:
    """Sort accounts into policies, the fullest first. Unknown usage comes before that, and expired ones last."""
    ordered = sorted(standings, key=lambda each: (each.owner.closed, each.owner.known, -each.owner.pressure))
    policies = grouped((each.owner.policy, each) for each in ordered)
    return [PolicyRows(name, [*map(_row, group)], [*_totals(group)]) for name, group in sorted(policies.items())]


def _row(standing: Standing) -> AccountRow:
    owner, meter = standing.owner, standing.owner.fullest
    return AccountRow(
        standing,
        ", ".join(owner.limits.get("members", ())),
        f"{units.title(meter.dimension, meter.scope)}: {_of_limit(meter)}" if meter else "",
        [guest.name or guest.id for guest in owner.guests if guest.status == "running"],
    )


def _totals(standings: list[Standing]) -> Iterator[tuple[str, str]]:
    meters = Report([each.owner for each in standings], []).totals
    return ((units.title(meter.dimension), _of_limit(meter)) for meter in meters if meter.used or meter.limit)


def _of_limit(meter: MeterRow) -> str:
    return " ".join(used_of_limit(meter)).strip()


def boost_form(rules: BoostRules, person: str, record: Record, given: list[GivenBoost]) -> BoostForm:
    latest, cap = rules.last_day(person, record), record.manager_boosts.amounts
    until = min(latest, rules.today + timedelta(USUAL_DAYS))
    if person in rules.admins:
        totals = (meter for meter in (*record.limits.listed, *cap) if meter.scope == TOTAL and meter.item != ANY)
        meters = dict.fromkeys(meter for meter in totals if not is_allow_list(meter.dimension))
        return BoostForm([_field(meter) for meter in meters if can_raise(record, meter)], rules.today, until, None)
    room = rules.room(record, rules.counted(record, given), rules.today, latest)
    fields = [_field(meter, room[meter], cap[meter]) for meter in cap if can_raise(record, meter)]
    return BoostForm(fields, rules.today, until, latest)


def _field(meter: Meter, left: int | None = None, cap: int | None = None) -> BoostField:
    """Describe one field of the form. Every size is in GiB."""

    def shown(amount: int) -> tuple[str, str]:
        return units.scaled(meter.dimension.figure(amount), units.unit_of(meter.name), math.inf, math.floor)

    figures = (None if amount is None else shown(amount)[0] for amount in (left, cap))
    return BoostField(meter.dimension.key, meter.item, units.title(meter.name), shown(0)[1], *figures)
