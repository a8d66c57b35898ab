# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Boosts that managers and admins give outside the policy, and how much of each counts.

Their authors can write them as they like, so nothing in one is trusted. The same rules judge a new one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta

from .._core.amounts import UNLIMITED
from .._core.dimensions import MEDIA
from .._core.meters import Meter
from .boosts import peak
from .model import Boost, GroupMembers, Record


@dataclass(frozen=True)
class GivenBoost(Boost):
    author: str = ""
    id: str = ""


@dataclass(frozen=True)
class BoostRules:
    today: date
    admins: Collection[str]
    group_members: GroupMembers

    def may_give(self, person: str, record: Record) -> bool:
        if person in self.admins:
            return True
        # A realm may ignore case, and then a member in another spelling is this person too.
        named = any(user.lower() == person.lower() for user in record.users)
        member = named or record.includes(person, self.group_members)
        return not member and record.is_managed_by(person, self.group_members)

    def last_day(self, person: str, record: Record) -> date:
        """The last day on which a boost of theirs may end."""
        return date.max if person in self.admins else self.today + timedelta(record.manager_boosts.days)

    def room(self, record: Record, others: Iterable[GivenBoost], first: date, last: date) -> dict[Meter, int]:
        """What managers can add beside `others`, on every day from `first` through `last` that is not past."""
        capped, first = [boost for boost in others if boost.author not in self.admins], max(first, self.today)
        return {meter: cap - peak(capped, meter, first, last) for meter, cap in record.manager_boosts.amounts.items()}

    def counted(self, record: Record, given: Iterable[GivenBoost]) -> list[GivenBoost]:
        """The boosts that count from today on. A manager's is cut to what those before it leave of the cap."""
        counted: list[GivenBoost] = []
        for boost in given:
            if self.today <= boost.last <= self.last_day(boost.author, record) and self.may_give(boost.author, record):
                amounts = {meter: amount for meter, amount in boost.amounts.items() if can_raise(record, meter)}
                if boost.author not in self.admins:
                    room = self.room(record, counted, boost.first, boost.last)
                    amounts = {meter: min(amount, room[meter]) for meter, amount in amounts.items() if room.get(meter)}
                counted += [replace(boost, amounts=amounts)] if amounts else []
        return counted


def can_raise(record: Record, meter: Meter) -> bool:
    """Whether there is a limit to raise. A storage or device needs a grant too, which only provisioning gives."""
    limit = record.limits.of(meter)
    named = (record.manager_boosts.amounts, *(boost.amounts for boost in record.boosts))
    if limit == 0 and meter.dimension.itemised:
        return any(meter in amounts for amounts in named)
    return limit is not UNLIMITED and (limit != 0 or meter.dimension is not MEDIA)
