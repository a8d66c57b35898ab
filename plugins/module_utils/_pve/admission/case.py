# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One request, weighed against one observation of the cluster."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

from ..._core import rule
from ..._core.dimensions import BACKUPS, usage_document
from ..._core.errors import QuotaError
from ..._core.meters import Limits
from ..._core.scopes import RUNNING
from ..._core.verdict import Verdict, Violation
from ..._policy.model import Group, Quotas, Record
from ..accounting import budgets
from ..accounting.usage import Accountant, Depth
from ..api.cluster import Cluster
from ..pricing.price import Price, price_requests
from ..pricing.request import Request
from ..pricing.resources import price_resources
from . import pins
from .backstop import out_of_space
from .holds import Hold, Survey

_GREATEST_VMID = 999_999_999

# What is asked can depend on what exists, and on whose it is.
Requests: TypeAlias = "Callable[[Case], Sequence[Request]]"


@dataclass(frozen=True)
class Question:
    user: str
    subject: Requests | Mapping[str, Any]  # a mapping is plain resources
    hold_seconds: int | None = None  # None: decide, and write nothing
    policy_file: str | None = None


@dataclass(frozen=True)
class Case:
    """Pricing reads only the guests that the request touches. Usage is read when a verdict needs it."""

    cluster: Cluster
    question: Question
    quotas: Quotas
    holds: Survey  # all but the request's own
    choose: Callable[[list[int]], int]  # one of some free VMIDs

    @cached_property
    def record(self) -> Record | None:
        """None for an admin."""
        return self.quotas.record(self.question.user)

    @cached_property
    def price(self) -> Price:
        user, subject = self.question.user, self.question.subject
        if isinstance(subject, Mapping):
            price = price_resources(user, subject)
            for node in price.nodes:
                self.cluster.online(node, ", so nothing can be placed there")
            return price
        requests = subject(self)
        depth = Depth(live_status=True, backups=any(request.operation == "backup" for request in requests))
        return price_requests(Accountant(self.cluster, self.record, depth), user, requests, self.holds.making(user))

    def free_vmid(self) -> int:
        """One that nobody has or claims."""
        pinned = self.record.pins.vmids if self.record else None
        within = pinned or range(self.cluster.next_vmid, _GREATEST_VMID + 1)
        if free := pins.free_vmids(self.cluster, within, self.holds.making(), most=64):
            return self.choose(free)
        raise QuotaError(f"{self.question.user}: no VMID from {within[0]} to {within[-1]} is free. Widen `vmid-range`")

    def violations(self, holds: Collection[Hold]) -> list[Violation]:
        """Of two violations on one dimension, the one that says "no bound" or "soft cap" is the one to fix."""
        unbounded = {violation.dimension for violation in self._broken_rules if violation.limit is None}
        sums = rule.violations(self.price.claim, self.price.growth, self._budgets, [hold.claim for hold in holds])
        found = [*self._broken_rules, *(violation for violation in sums if violation.dimension not in unbounded)]
        if self.record and not any(each.dimension == f"disk.{self.record.private_storage}" for each in found):
            found += out_of_space(self.cluster, self.record, self.price)
        return found

    def must_wait_for(self, holds: Collection[Hold]) -> bool:
        """A run whose hold is undecided may be reading usage, and must not find a guest that is half replaced."""
        if self.price.replaces:
            sharing = {self.question.user, *(user for group in self._groups for user in group.members)}
            if any(not hold.granted and hold.claim.user in sharing for hold in holds):
                return True
        return bool(self.violations(holds))

    def verdict(self, violations: Iterable[Violation] = ()) -> Verdict:
        verdict = Verdict(tuple(violations), growth=usage_document(self.price.growth))
        if self.record is None:
            return verdict
        usage = usage_document(self._budgets[0].used) if self._budgets else {}
        if not self.price.backs_up:
            usage.pop(BACKUPS.usage_key, None)  # they were not counted, which is not the same as none
        return replace(verdict, pool=self.record.pool, usage=usage)

    @cached_property
    def _groups(self) -> list[Group]:
        return [group for group in self.quotas.groups if self.record and self.record.account in group.members]

    @cached_property
    def _limits(self) -> dict[str | None, Limits]:
        """By group. The user's own are under None."""
        return {None: self.record.limits, **{group.name: group.limits for group in self._groups}} if self.record else {}

    @cached_property
    def _broken_rules(self) -> list[Violation]:
        """What is wrong with the request, whatever else is in use or held."""
        if self.record is None:
            return []
        broken = [
            *pins.without_bound(self.record.account, self.price, self._limits.values()),
            *pins.broken_pins(self.cluster, self.record, self.price, self.holds.making()),
        ]
        for now, growth in self.price.per_guest:
            alone = [rule.Budget(limits, now, users=(), group=group) for group, limits in self._limits.items()]
            broken += rule.violations(self.price.claim, growth, alone, ())
        return broken

    @cached_property
    def _budgets(self) -> list[rule.Budget]:
        """The user's own comes first."""
        cluster, growth = self.cluster, self.price.growth
        if not growth:
            return []
        bound_running = any(meter.scope == RUNNING for limits in self._limits.values() for meter in limits.listed)
        depth = Depth(live_status=bound_running, backups=self.price.backs_up)
        found = [budgets.own_budget(cluster, self.record, depth)] if self.record else []
        bound = (group for group in self._groups if group.limits.bind(growth))
        found += [budgets.group_budget(cluster, self.quotas, group, depth) for group in bound]
        found += budgets.capacities(cluster, growth)
        for pool, user in self.holds.damaged.items():
            if any(user is None or budget.users is None or user in budget.users for budget in found):
                raise QuotaError(
                    f"{self.question.user}: the hold in pool {pool} is damaged or from a newer release, so it is not "
                    "known what is held. Delete that pool once its pipeline is over"
                )
        return found
