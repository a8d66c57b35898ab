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
from ..store.holds import Hold
from .inputs import DecisionInputs
from .question import Purpose


@dataclass(frozen=True)
class Cover:
    """What earlier holds on a request's guests pay for."""

    paid: Amounts  # the part of the growth that earlier holds were granted for
    claims: Sequence[Claim]  # of all the holds, less that part

    def unpaid(self, growth: Amounts) -> Amounts:
        """The meters that still need room. Those that are paid in full were judged when the earlier hold was."""
        return {meter: more for meter, more in growth.items() if more > self.paid.get(meter, 0)}


def cover_for(inputs: DecisionInputs, holds: Collection[Hold]) -> Cover:
    claims, paid = {hold.id: hold.claim for hold in holds}, []
    for key, guest in inputs.price.guests.items():
        name = str(key)
        covering = [hold for hold in holds if _covers(inputs, hold, name)]
        if not covering:
            continue
        # One hold pays. What the others add to the guest is work of their own.
        payer = max(covering, key=lambda hold: sum(hold.claim.guests[name].ceiling.values()))
        others = (hold.claim.guests.get(name, GuestClaim()).growth for hold in holds if hold not in covering)
        claim = claims[payer.id]
        part = claim.guests[name]
        paid.append(excess(guest.growth, _uncovered(guest, part, add(others))))
        rest = replace(part, growth=excess(part.growth, paid[-1]))
        claims[payer.id] = replace(claim, guests={**claim.guests, name: rest})
    return Cover(add(paid), list(claims.values()))


def conflicts(inputs: DecisionInputs, holds: Collection[Hold]) -> Iterator[tuple[str, Hold]]:
    """The guests on which a hold's price and this one's cannot both stay right, each with that hold."""
    for hold in holds:
        for name in sorted(inputs.claim.guests.keys() & hold.claim.guests.keys()):
            if inputs.claim.guests[name].conflicts_with(hold.claim.guests[name]) and not _is_part_of(inputs, hold):
                yield name, hold


def _is_part_of(inputs: DecisionInputs, hold: Hold) -> bool:
    """Whether all of the request was included when the hold was priced."""

    def included(name: str, mine: GuestClaim, theirs: GuestClaim) -> bool:
        facts = mine.changes <= theirs.changes and mine.relies_on <= theirs.relies_on | theirs.changes
        return facts and not _uncovered(inputs.price.guests.get(int(name), GuestPrice({}, {})), theirs, {})

    return not inputs.claim.unnamed and all(
        _covers(inputs, hold, name) and included(name, mine, hold.claim.guests[name])
        for name, mine in inputs.claim.guests.items()
    )


def _covers(inputs: DecisionInputs, hold: Hold, name: str) -> bool:
    """Whether the request is the work that the hold was granted for, or a retry of it."""
    question, theirs, mine = inputs.question, hold.claim.guests.get(name), inputs.claim.guests.get(name)
    is_open = hold.granted and hold.id not in inputs.holds.overdue
    if not (theirs and mine and is_open and hold.claim.account == inputs.claim.account):
        return False
    if mine.retry_key and mine.retry_key == theirs.retry_key:
        return True
    if hold.purpose is Purpose.RESERVE:
        return question.purpose is not Purpose.RESERVE
    return hold.purpose is Purpose.TASK and question.purpose is Purpose.CALL and hold.caller == question.caller


def _uncovered(guest: GuestPrice, part: GuestClaim, others: Amounts) -> Amounts:
    """The guest's growth that does not fit in what is left of a hold's part. The limits for one guest are aside."""
    room = excess(part.ceiling, add([guest.now, others]))
    held_for = {meter: more for meter, more in guest.growth.items() if meter in part.growth or meter.scope != PER_GUEST}
    return excess(held_for, room)
