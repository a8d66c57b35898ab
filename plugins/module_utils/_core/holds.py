# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Room that is promised but not yet in use, and how it adds up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .amounts import add, excess, largest
from .meters import Amounts


@dataclass(frozen=True)
class GuestClaim:
    """What requests take of one guest while they are under way."""

    # The guest counts as at least this large. Sizes count once, at the largest, together with the guest itself: so a
    # retry is not blocked by its own earlier hold, and a guest that shrinks meanwhile frees nothing.
    size: Amounts = field(default_factory=dict)
    growth: Amounts = field(default_factory=dict)  # on top of `size`; it adds up, as two new disks do
    creates: bool = False
    # Facts about the guest, such as `sockets`. A price that relies on one is wrong once another request changes it.
    changes: frozenset[str] = frozenset()
    relies_on: frozenset[str] = frozenset()
    retry_key: str | None = None  # equal for requests that add no more when both run than when one does

    @property
    def ceiling(self) -> Amounts:
        return add([self.size, self.growth])

    def conflicts_with(self, other: GuestClaim) -> bool:
        return bool(self.changes & other.relies_on or self.relies_on & other.changes)


@dataclass(frozen=True)
class Claim:
    """What one hold takes from the account that pays."""

    account: str
    unnamed: Amounts = field(default_factory=dict)  # growth that belongs to no named guest; it adds up
    guests: Mapping[str, GuestClaim] = field(default_factory=dict)

    @classmethod
    def to_create(cls, account: str, size: Amounts, guest: str | None) -> Claim:
        return cls(account, guests={guest: GuestClaim(size, creates=True)}) if guest else cls(account, size)

    @property
    def created(self) -> list[str]:
        return [guest for guest, part in self.guests.items() if part.creates]

    @property
    def takes_room(self) -> bool:
        return bool(self.unnamed) or any(part.ceiling for part in self.guests.values())

    def includes(self, other: Claim) -> bool:
        """Whether this claim says all that the other does."""

        def within(part: GuestClaim, mine: GuestClaim) -> bool:
            larger = excess(part.size, mine.size) or excess(part.growth, mine.growth)
            facts = part.changes <= mine.changes and part.relies_on <= mine.relies_on
            return not larger and facts and part.creates == mine.creates

        return (
            self.guests.keys() == other.guests.keys()
            and not excess(other.unnamed, self.unnamed)
            and all(within(part, self.guests[guest]) for guest, part in other.guests.items())
        )


def held(others: Iterable[Claim], own: Claim, guests: Mapping[str, Amounts]) -> Amounts:
    """What other claims take beyond `own`, and beyond the `guests` that usage already counts."""
    parts: list[Amounts] = []
    sizes: dict[tuple[str, str], list[Amounts]] = defaultdict(list)
    for claim in others:
        parts.append(claim.unnamed)
        for guest, part in claim.guests.items():
            parts.append(part.growth)
            sizes[claim.account, guest].append(part.size)
    for (account, guest), claimed in sizes.items():
        counted = [guests.get(guest, {})]
        if account == own.account and guest in own.guests:
            counted.append(own.guests[guest].size)
        parts.append(excess(largest(claimed), largest(counted)))
    return add(parts)
