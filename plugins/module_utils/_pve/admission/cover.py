# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How a request stands to other holds on the same guests: they may have paid for it, or be in its way."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from ..._core.amounts import add, excess
from ..._core.holds import Claim, GuestClaim
from ..._core.meters import Amounts
from ..._core.scopes import PER_GUEST
from ..pricing.price import GuestPrice
from .case import Case
from .hold_format import Hold
from .question import Purpose


@dataclass(frozen=True)
class Cover:
    paid: Amounts  # the part of the growth that earlier holds were granted for
    claims: Sequence[Claim]  # of all the holds, less that part

    def unpaid(self, growth: Amounts) -> Amounts:
        """The meters that still need room. Those that are paid in full were judged when the earlier hold was."""
        return {meter: more for meter, more in growth.items() if more > self.paid.get(meter, 0)}


def cover_for(case: Case, holds: Collection[Hold]) -> Cover:
    claims, paid = {hold.id: hold.claim for hold in holds}, []
    for key, guest in case.price.guests.items():
        name = str(key)
        covering = [hold for hold in holds if _covers(case, hold, name)]
        if not covering:
            continue
        # One hold pays. What the others add to the guest is work of their own.
        payer = max(covering, key=lambda hold: sum(hold.claim.guests[name].ceiling.values()))
        others = (hold.claim.guests.get(name, GuestClaim()).growth for hold in holds if hold not in covering)
        claim = claims[payer.id]
        part = claim.guests[name]
        paid.append(excess(guest.growth, _beyond(guest, part, add(others))))
        rest = replace(part, growth=excess(part.growth, paid[-1]))
        claims[payer.id] = replace(claim, guests={**claim.guests, name: rest})
    return Cover(add(paid), list(claims.values()))


def conflicts(case: Case, holds: Collection[Hold]) -> Iterator[tuple[str, Hold]]:
    """The guests on which a hold's price and this one's cannot both stay right, each with that hold."""
    for hold in holds:
        for name in sorted(case.claim.guests.keys() & hold.claim.guests.keys()):
            if case.claim.guests[name].conflicts_with(hold.claim.guests[name]) and not _same_work(case, hold):
                yield name, hold


def _same_work(case: Case, hold: Hold) -> bool:
    """Whether all of the request was foreseen when the hold was priced."""

    def foreseen(name: str, mine: GuestClaim, theirs: GuestClaim) -> bool:
        facts = mine.changes <= theirs.changes and mine.relies_on <= theirs.relies_on | theirs.changes
        return facts and not _beyond(case.price.guests.get(int(name), GuestPrice({}, {})), theirs, {})

    return not case.claim.unnamed and all(
        _covers(case, hold, name) and foreseen(name, mine, hold.claim.guests[name])
        for name, mine in case.claim.guests.items()
    )


def _covers(case: Case, hold: Hold, name: str) -> bool:
    """Whether the request is the work that the hold was granted for, or a retry of it."""
    question, theirs, mine = case.question, hold.claim.guests.get(name), case.claim.guests.get(name)
    if not (theirs and mine and hold.id in case.holds.open and hold.claim.account == case.claim.account):
        return False
    if mine.retry_key and mine.retry_key == theirs.retry_key:
        return True
    if hold.purpose is Purpose.RESERVE:
        return question.purpose is not Purpose.RESERVE
    return hold.purpose is Purpose.TASK and question.purpose is Purpose.CALL and hold.caller == question.caller


def _beyond(guest: GuestPrice, part: GuestClaim, others: Amounts) -> Amounts:
    """The guest's growth that does not fit in what is left of a hold's part. The limits for one guest are aside."""
    room = excess(part.ceiling, add([guest.now, others]))
    held_for = {meter: more for meter, more in guest.growth.items() if meter in part.growth or meter.scope != PER_GUEST}
    return excess(held_for, room)
