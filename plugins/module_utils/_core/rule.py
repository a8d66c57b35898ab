# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The admission rule, for both platforms."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from .amounts import UNLIMITED, excess
from .holds import Claim, held
from .meters import Amounts, Limits
from .verdict import Violation, does_not_fit, over_limit


@dataclass(frozen=True)
class Budget:
    """Limits and the usage that they bound: an account's own, a group's, or a host's capacity."""

    limits: Limits
    used: Amounts
    accounts: Collection[str] | None  # whose holds count; None for everyone's
    guests: Mapping[str, Amounts] = field(default_factory=dict)  # each guest's part of `used`
    group: str | None = None
    # The growth that is in `used` already, as of a guest that changes hands.
    included: Amounts = field(default_factory=dict)

    def covers(self, account: str) -> bool:
        return self.accounts is None or account in self.accounts


def violations(own: Claim, growth: Amounts, budgets: Iterable[Budget], holds: Collection[Claim]) -> Iterator[Violation]:
    """Find where `used + held + growth <= limit` fails, on each meter that the request grows, in each budget."""
    for budget in budgets:
        others = (claim for claim in holds if budget.covers(claim.account))
        promised = held(others, own, budget.guests)
        for meter, more in excess(growth, budget.included).items():
            limit, used, taken = budget.limits.of(meter), budget.used.get(meter, 0), promised.get(meter, 0)
            if limit is not UNLIMITED and more > 0 and used + taken + more > limit:
                figures = {"limit": limit, "used": used, "held": taken, "requested": more}
                yield does_not_fit(own.account, meter, budget.group, budget.limits, **figures)


def overruns(user: str, limits: Limits, used: Amounts, group: str | None = None) -> Iterator[Violation]:
    """Where usage is already past a limit."""
    for meter, amount in used.items():
        limit = limits.of(meter)
        if limit is not UNLIMITED and amount > limit:
            yield over_limit(user, meter, group, limit=limit, used=amount)
