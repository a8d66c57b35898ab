# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Room that is promised but not yet in use, and how it adds up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .amounts import add, excess, largest
from .meters import Amounts
from .scopes import PER_GUEST


@dataclass(frozen=True)
class Claim:
    """What a request takes while it is under way.

    A claim that names a `guest` is for making that guest, and `amounts` is the size that it will have. All such
    claims of one user count once, at the largest size, together with the guest itself; so a retry is not blocked by
    its own earlier hold. In any other claim `amounts` is growth, and adds up.
    """

    user: str
    amounts: Amounts
    guest: str | None = None


def claim_for(user: str, growth: Amounts, guest: str | None = None, now: Amounts | None = None) -> Claim:
    """The claim of a request. `now` is what the guest that it makes already takes."""
    before = now if guest and now else {}
    amounts = {meter: before.get(meter, 0) + more for meter, more in growth.items() if meter.scope != PER_GUEST}
    return Claim(user, amounts, guest)


def held(others: Iterable[Claim], own: Claim, guests: Mapping[str, Amounts]) -> Amounts:
    """What other claims take beyond `own`, and beyond the `guests` that usage already counts."""
    parts: list[Amounts] = []
    sizes: dict[tuple[str, str], list[Amounts]] = defaultdict(list)
    for claim in others:
        if claim.guest is None:
            parts.append(claim.amounts)
        else:
            sizes[claim.user, claim.guest].append(claim.amounts)
    for (user, guest), claimed in sizes.items():
        counted = [guests.get(guest, {})]
        if (user, guest) == (own.user, own.guest):
            counted.append(own.amounts)
        parts.append(excess(largest(claimed), largest(counted)))
    return add(parts)
