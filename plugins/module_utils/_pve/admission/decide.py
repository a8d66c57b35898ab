# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Give the verdict on a question whose inputs are read. Nothing here reads or writes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from ..._core import rule
from ..._core.dimensions import DIMENSIONS, usage_document
from ..._core.errors import UnknownUsageError
from ..._core.holds import Claim
from ..._core.verdict import Verdict, Violation
from ..pricing.price import per_guest, summed
from ..store.holds import Hold, Purpose
from .closed_nodes import on_closed_nodes
from .inputs import DecisionInputs
from .overlap import Cover, cover_for
from .rules import broken_rules


def decide(inputs: DecisionInputs) -> Verdict:
    """Whether the growth fits beside usage and granted holds. Undecided holds can delay a verdict, but never deny."""
    granted = [hold for hold in inputs.holds.live if hold.granted]
    found = violations(inputs, granted)
    if found and not violations(inputs, [hold for hold in granted if hold.id not in inputs.holds.unconfirmed]):
        raise _unconfirmed_error(inputs)
    usage = usage_document(inputs.own.used) if inputs.own else {}
    for dimension in DIMENSIONS:
        if dimension.on_demand and not inputs.price.grows(dimension):
            usage.pop(dimension.usage_key, None)  # it was not counted, which is not the same as none
    found = _with_release_hint([_with_linked_clone_hint(each, inputs) for each in found], inputs, granted)
    return Verdict(tuple(found), usage, usage_document(inputs.price.growth), pool=inputs.payer.pool)


def violations(inputs: DecisionInputs, holds: Collection[Hold]) -> list[Violation]:
    """Every reason to deny beside these holds. Where a size has no bound, that is reported in place of its sum."""
    cover = cover_for(inputs, holds)
    unpaid = cover.unpaid(summed(inputs.price.growth))
    closed = on_closed_nodes(inputs.payer.account, inputs.price, unpaid, inputs.closed_nodes)
    found = [*closed, *broken_rules(inputs), *_per_guest_violations(inputs, cover)]
    unbounded = {violation.dimension for violation in found if violation.limit is None}
    sums = rule.violations(inputs.claim, unpaid, inputs.budgets, cover.claims)
    found += [violation for violation in sums if violation.dimension not in unbounded]
    found += inputs.obstacles
    broken = {violation.dimension for violation in found}
    return found + [each for each in inputs.out_of_space if each.dimension not in broken]


def _per_guest_violations(inputs: DecisionInputs, cover: Cover) -> Iterator[Violation]:
    """Judge each guest against the limits for one guest."""
    for key, guest in inputs.price.guests.items():
        name = str(key)
        rivals = [Claim(c.account, guests={name: c.guests[name]}) for c in cover.claims if name in c.guests]
        budgets = [
            rule.Budget(limits, guest.now, None, {name: guest.now}, group)
            for group, limits in inputs.payer.limits.items()
        ]
        yield from rule.violations(inputs.claim, per_guest(guest.growth), budgets, rivals)


def _with_linked_clone_hint(violation: Violation, inputs: DecisionInputs) -> Violation:
    """Add why a linked clone is charged on its template's storage, for whoever named another."""
    for storage in inputs.price.linked:
        pinned = violation.dimension == "allowed-storages" and f" storage {storage} " in violation.message
        if pinned or violation.dimension == f"disk.{storage}":
            advice = f". A linked clone stays on its template's storage, {storage}: make a full clone to use another"
            return replace(violation, message=violation.message + advice)
    return violation


def _with_release_hint(found: list[Violation], inputs: DecisionInputs, granted: list[Hold]) -> list[Violation]:
    """Add how to release the account's own holds. A killed run leaves one, which its next run is short of."""
    own = [
        hold.id
        for hold in granted
        if hold.claim.account == inputs.payer.account and hold.purpose is not Purpose.CALL and hold.claim.takes_room
    ]
    last = next((each for each in reversed(found) if each.held), None)
    if not own or last is None or inputs.question.purpose is Purpose.CALL:
        return found
    advice = (
        f". The account's own holds are {', '.join(own[:5])}. If the run that took one was killed, release it: "
        f"quota_admit with `state: released` and `hold: {own[0]}`"
    )
    return [replace(each, message=each.message + advice) if each is last else each for each in found]


def _unconfirmed_error(inputs: DecisionInputs) -> UnknownUsageError:
    unconfirmed = [hold for hold in inputs.holds.live if hold.id in inputs.holds.unconfirmed]
    counted = (hold for hold in unconfirmed if any(budget.covers(hold.claim.account) for budget in inputs.budgets))
    hold = next(counted, unconfirmed[0])
    return UnknownUsageError(
        f"{inputs.payer.account}: the request fits unless hold {hold.id} is still in use. That hold has expired, but "
        f"node {inputs.holds.unconfirmed[hold.id]} is offline or does not answer, so its task may still run. Bring the "
        f"node back or, if it is off, release the hold: quota_admit with `state: released`, `hold: {hold.id}` and "
        "`outcome: node_off`"
    )
