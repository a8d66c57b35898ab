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


def size(value: float | None, unit: str) -> str:
    return "?" if value is None else units.amount(value, unit)


def gauges(standing: Standing) -> Iterator[Gauge]:
    """List the meters to show. A limit of 0 on what nobody uses would only be in the way."""
    for meter in (meter for meter in standing.owner.meters if meter.used or meter.limit):
        limited = meter.limit != math.inf
        used, unit = units.scaled(meter.used or 0, meter.unit, meter.limit if limited else meter.used or 0, math.ceil)
        yield Gauge(
            units.title(meter.dimension, meter.scope),
            "?" if meter.used is None else used,
            f"of {units.room(meter.limit, meter.unit)}" if limited else unit,
            min(meter.ratio or 0, 1),
            *_left(meter, standing),
        )


def _left(meter: MeterRow, standing: Standing) -> tuple[str, str]:
    if meter.used is None:
        return "not known right now", meter.state
    if meter.used > meter.limit:
        return f"{units.amount(meter.used - meter.limit, meter.unit)} over", meter.state
    if not standing.can_use(meter.dimension, meter.scope):
        return "no more can be used", "closed"
    same = [
        room for room in standing.rooms if (room.meter.name, str(room.meter.scope)) == (meter.dimension, meter.scope)
    ]
    if same and meter.scope != str(PER_GUEST):
        least = min(same, key=lambda room: room.left or 0)
        return f"{room_left(least)}: see below", room_state(
            least
        ) if meter.state == "ok" or least.tight else meter.state
    if meter.limit == math.inf:
        return "no limit", meter.state
    if meter.scope == str(PER_GUEST):
        return "the largest guest", meter.state
    if meter.used == meter.limit:
        return "full", "full" if meter.pressure else meter.state
    return f"{units.room(meter.limit - meter.used, meter.unit)} left", meter.state


def usable_rooms(standing: Standing) -> list[Room]:
    return [room for room in standing.rooms if standing.can_use(room.meter.name, str(room.meter.scope))]


def room_title(room: Room) -> str:
    return units.title(room.meter.name, str(room.meter.scope))


def room_left(room: Room) -> str:
    if room.figure is None:
        return "not known right now"
    amount = units.room(room.figure, units.unit_of(room.meter.name))
    return f"at most {amount}" if room.meter.scope == PER_GUEST else f"only {amount} left" if room.left else "none left"


def room_state(room: Room) -> str:
    return "unknown" if room.left is None else "full" if not room.left else "near" if room.tight else "ok"


def room_cause(room: Room) -> str:
    return _CAUSES[room.cause].format(room.group)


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
    if not standing.closed:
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
    elif standing.closed:
        yield f"{expired}, so no guest can be created, grown or started. At any time now, {lock}"
    else:
        when = f"After {record.last_day}" if record.grace_days else "Then"
        yield f"Guests can be created and grown until {record.expires}. {when} {lock}"


def _boost(boost: BoostRow, owner: Owner) -> str:
    """What it adds, the limits without any boost, and what today's usage would be over by on the day after it."""
    today = add(each.adds for each in owner.boosts if each.active)  # type: ignore[misc]
    afterwards = date.fromordinal(min(date.fromisoformat(boost.until).toordinal() + 1, date.max.toordinal()))
    later = add(each.adds for each in owner.boosts if each.first <= str(afterwards) <= each.until)  # type: ignore[misc]
    raised = [m for m in owner.meters if m.scope == str(TOTAL) and m.dimension in boost.adds and m.limit != math.inf]
    normal = {m.dimension: m.limit - today.get(m.dimension, 0) for m in raised}
    over = {m.dimension: (m.used or 0) - normal[m.dimension] - later.get(m.dimension, 0) for m in raised}
    over = {name: figure for name, figure in over.items() if figure > 0}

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
