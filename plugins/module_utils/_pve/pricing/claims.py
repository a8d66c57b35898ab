# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From a price to what a hold must claim while the requests run."""

from __future__ import annotations

from ..._core.amounts import add
from ..._core.grouping import grouped
from ..._core.holds import Claim, GuestClaim
from ..api.guests import QEMU
from .effects import SIZE, Effect, effects, retry_key
from .price import GuestPrice, Price, summed


def claim_for(account: str, price: Price) -> Claim:
    effects_on = grouped(each for request in price.requests for each in effects(request))
    named = {*effects_on, *(key for key in price.guests if isinstance(key, int))}
    return Claim(
        account,
        add(summed(guest.growth) for key, guest in price.guests.items() if key not in named),
        {str(vmid): _guest_claim(price, vmid, effects_on.get(vmid, [])) for vmid in sorted(named)},
    )


def _guest_claim(price: Price, vmid: int, steps: list[Effect]) -> GuestClaim:
    guest = price.guests.get(vmid, GuestPrice({}, {}))
    if guest.is_new:
        steps = [Effect(), *steps[1:]]  # nothing else can be priced on a guest before it exists
    changes = frozenset().union(*(step.changes for step in steps))
    relies_on = frozenset().union(*(step.relies_on for step in steps))
    if changes and len(guest.states) > 1:
        relies_on |= {SIZE}  # a later request was priced on what an earlier one leaves
    key = retry_key([request for request in price.requests if request.target == vmid], makes_guest=guest.is_new)
    if guest.is_new or guest.replaced or guest.transferred:
        size = summed(add([guest.now, guest.growth]))
        return GuestClaim(size, creates=not guest.transferred, changes=changes, relies_on=relies_on, retry_key=key)
    on_top = {meter: more for meter, more in guest.growth.items() if meter.dimension.cumulative}
    size = add([guest.now, {meter: more for meter, more in guest.growth.items() if meter not in on_top}])
    # Of the meters for one guest, only those that add up need to be held.
    size = {meter: amount for meter, amount in size.items() if meter in on_top} | dict(summed(size))
    return GuestClaim(size, on_top, changes=changes, relies_on=relies_on, retry_key=key if steps else None)


def must_hold(price: Price) -> bool:
    """Whether even a caller who only reserves room needs a hold: a re-run or a plain shrink gets none."""
    return any(guest.growth or _may_dip(guest) or _trades_cpus(guest) for guest in price.guests.values())


def _may_dip(guest: GuestPrice) -> bool:
    """Whether the guest takes less for a while. That room must not look free."""
    return guest.replaced or len(guest.states) > 1


def _trades_cpus(guest: GuestPrice) -> bool:
    """Whether it trades cores for sockets. That costs nothing, but changes what the next request costs."""
    if (old := guest.old) is None or old.type != QEMU:
        return False
    configs = [state.guest.config for state in guest.states if state.guest]
    return any(int(new.get(key, 1)) > int(old.config.get(key, 1)) for new in configs for key in ("cores", "sockets"))
