# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The sentences of the user's page, for someone who has never seen the policy."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Final, NamedTuple

from ...plugins.module_utils._core.amounts import add
from ...plugins.module_utils._core.meters import Meter
from ...plugins.module_utils._core.scopes import PER_GUEST, TOTAL
from ...plugins.module_utils._report import units
from ...plugins.module_utils._report.model import BoostRow, MeterRow, Owner
from .advice import Advice
from .rooms import Room
from .standing import Standing

_CAUSES: Final = {
    "holds": "the rest is set aside for requests that are under way or reserved",
    "group": "shared with the group {}",
    "node": "shared with everyone on that node",
    "storage": "the storage has no more free, as snapshots and overhead take space too",
}


class Gauge(NamedTuple):
    title: str
    used: str
    rest: str  # `of 16 GiB`
    ratio: float
    left: str
    state: str


class RoomLine(NamedTuple):
    title: str
    left: str
    state: str
    cause: str


def size(value: float | None, unit: str) -> str:
    return "?" if value is None else units.amount(value, unit)


def used_of_limit(row: MeterRow) -> tuple[str, str]:
    """Write a meter's figures in one unit: `12` and `of 16 GiB`, or without a limit `12` and `GiB`."""
    limited = row.limit != math.inf
    used, unit = units.scaled(row.used or 0, row.unit, row.limit if limited else row.used or 0, math.ceil)
    return "?" if row.used is None else used, f"of {units.room(row.limit, row.unit)}" if limited else unit


def gauges(standing: Standing) -> Iterator[Gauge]:
    """List the meters to show. A limit of 0 on what nobody uses would only be in the way."""
    for meter, row in standing.meters.items():
        if row.used or row.limit:
            title, ratio = units.title(row.dimension, row.scope), min(row.ratio or 0, 1)
            yield Gauge(title, *used_of_limit(row), ratio, *_left(standing, meter, row))


def _left(standing: Standing, meter: Meter, row: MeterRow) -> tuple[str, str]:
    """Say what is left of a meter, and give the state that colours it."""
    if row.used is None:
        return "not known right now", row.state
    if row.used > row.limit:
        return f"{units.amount(row.used - row.limit, row.unit)} over", row.state
    if not standing.can_use(meter):
        return "no more can be used", "closed"
    if meter.scope != PER_GUEST and (tighter := [room for room in standing.rooms if room.meter == meter]):
        least = min(tighter, key=lambda room: room.left or 0)
        line = _room_line(least)
        return f"{line.left}: see below", line.state if row.state == "ok" or least.tight else row.state
    if row.limit == math.inf:
        return "no limit", row.state
    if meter.scope == PER_GUEST:
        return "the largest guest", row.state
    if row.used == row.limit:
        return "full", row.state
    return f"{units.room(row.limit - row.used, row.unit)} left", row.state


def room_lines(standing: Standing) -> list[RoomLine]:
    return [_room_line(room) for room in standing.rooms if standing.can_use(room.meter)]


def _room_line(room: Room) -> RoomLine:
    title, cause = units.title(room.meter.name, str(room.meter.scope)), _CAUSES[room.cause].format(room.group)
    if room.figure is None:
        return RoomLine(title, "not known right now", "unknown", cause)
    amount = units.room(room.figure, units.unit_of(room.meter.name))
    left = f"at most {amount}" if room.meter.scope == PER_GUEST else f"only {amount} left" if room.left else "none left"
    return RoomLine(title, left, "full" if not room.left else "near" if room.tight else "ok", cause)


def frees(advice: Advice) -> str:
    """Say what a step frees: each dimension once, although it may free that in several scopes."""
    figures = {meter.name: meter.dimension.figure(amount) for meter, amount in advice.frees.items()}
    return " and ".join(units.named(name, figure, units.room) for name, figure in figures.items())


def notices(standing: Standing) -> Iterator[str]:
    owner = standing.owner
    if owner.error:
        yield f"Usage cannot be read right now, so nothing can grow. {owner.error}"
    elif owner.state == "over":
        yield "This account is over a limit. Its guests stay as they are, but can get no more of what is over."
    yield from _expiry(standing)
    if not owner.closed:
        yield from (_boost(boost, owner) for boost in owner.boosts)


def _expiry(standing: Standing) -> Iterator[str]:
    record = standing.record
    if not record or not record.last_day:
        return
    lock = "the account will be locked: its guests are shut down, and you can only look at them."
    expired = f"This account expired after {record.expires}"
    if record.locked:
        yield f"{expired}, and is locked: you can only look."
    elif standing.in_grace:
        yield (
            f"{expired}, so no guest can be created or grown. You can still start and back up your guests, to copy "
            f"what you need. After {record.last_day} {lock}"
        )
    elif standing.owner.closed:
        yield f"{expired}, so no guest can be created, grown or started. At any time now, {lock}"
    else:
        when = f"After {record.last_day}" if record.grace_days else "Then"
        yield f"Guests can be created and grown until {record.expires}. {when} {lock}"


def _boost(boost: BoostRow, owner: Owner) -> str:
    """Say what a boost adds, the limits without any, and by how much today's usage is over on the day after it."""
    today = add(each.adds for each in owner.boosts if each.active)  # type: ignore[misc]
    afterwards = date.fromordinal(min(date.fromisoformat(boost.until).toordinal() + 1, date.max.toordinal()))
    later = add(each.adds for each in owner.boosts if each.first <= str(afterwards) <= each.until)  # type: ignore[misc]
    raised = [m for m in owner.meters if m.scope == str(TOTAL) and m.dimension in boost.adds and m.limit != math.inf]
    normal = {m.dimension: m.limit - today.get(m.dimension, 0) for m in raised}
    over = {m.dimension: (m.used or 0) - normal[m.dimension] - later.get(m.dimension, 0) for m in raised}
    over = {name: figure for name, figure in over.items() if round(figure, 9) > 0}  # 0.3 - 0.2 is not 0.1

    text = f"Extra room {boost.period}{boost.why}: {listed(boost.adds)}."
    if normal:
        text += f" The normal limit is {listed(normal)}."
    if over:
        text += f" When it ends, you will be over by {listed(over)}. Guests then stay as they are, but can get no more."
    return text


def listed(figures: Mapping[str, float]) -> str:
    return " and ".join(units.named(name, figure) for name, figure in figures.items())


def contact_link(contact: str) -> str | None:
    if re.match(r"https?://|mailto:", contact, re.IGNORECASE):
        return contact
    return f"mailto:{contact}" if re.fullmatch(r"[\w.+-]+@[\w.-]+", contact) else None
