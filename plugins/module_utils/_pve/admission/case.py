# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One request, weighed against one observation of the cluster."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from ..._core import rule
from ..._core.dimensions import BACKUPS, usage_document
from ..._core.errors import QuotaError
from ..._core.meters import RUNNING
from ..._core.verdict import Verdict, Violation
from ..._policy.model import Quotas, Record
from ..accounting.usage import Accountant, Depth
from ..cluster import Cluster
from ..pricing.price import price_requests, price_resources
from ..pricing.request import Request
from . import budgets, pins
from .backstop import out_of_space
from .holds import Hold, Survey

# What is asked can depend on what exists. The second argument gives a VMID that nobody has or claims.
Requests: TypeAlias = Callable[[Cluster, Callable[[], int]], Sequence[Request]]

_GREATEST_VMID = 999_999_999


@dataclass(frozen=True)
class Question:
    user: str
    subject: Requests | Mapping[str, Any]  # a mapping is plain resources
    hold_seconds: int | None = None  # None: decide, and write nothing
    policy_file: str | None = None


class Case:
    """Pricing reads only the guests that the request touches. Usage is read when a verdict needs it."""

    def __init__(
        self,
        cluster: Cluster,
        question: Question,
        quotas: Quotas,
        record: Record | None,
        holds: Survey,
        choose: Callable[[list[int]], int],
    ) -> None:
        self._cluster, self._quotas, self._holds = cluster, quotas, holds
        self._user, self.record = question.user, record
        self._groups = [group for group in quotas.groups if record and self._user in group.members]
        self._claimed = {int(hold.claim.guest) for hold in holds.live if hold.claim.guest}
        self._budgets: list[rule.Budget] | None = None
        self.backs_up = False
        if isinstance(question.subject, Mapping):
            self.price = price_resources(self._user, question.subject)
            self.backs_up = any(meter.dimension is BACKUPS for meter in self.price.growth)
            for node in self.price.nodes:
                cluster.online(node, ", so nothing can be placed there")
        else:
            requests = question.subject(cluster, lambda: choose(self._free_vmids()))
            self.backs_up = any(request.operation == "backup" for request in requests)
            under_way = {int(h.claim.guest) for h in holds.live if h.claim.guest and h.claim.user == self._user}
            accountant = Accountant(cluster, record, Depth(live_status=True, backups=self.backs_up))
            self.price = price_requests(accountant, self._user, requests, under_way)
        self._limits = [record.limits, *(group.limits for group in self._groups)] if record else []
        self._broken = self._broken_rules()

    def _free_vmids(self) -> list[int]:
        pinned = self.record.pins.vmids if self.record else None
        within = pinned or range(int(self._cluster.client.text("/cluster/nextid")), _GREATEST_VMID)
        free = pins.free_vmids(self._cluster, within, self._claimed, most=64)
        if not free:
            raise QuotaError(f"{self._user}: no VMID from {within[0]} to {within[-1]} is free. Widen `vmid-range`")
        return free

    def _broken_rules(self) -> list[Violation]:
        """What is wrong with the request, whatever else is in use or held."""
        if self.record is None:
            return []
        broken = [
            *pins.without_bound(self._user, self.price, self._limits),
            *pins.trespasses(self._cluster, self.record, self.price, self._claimed),
        ]
        for now, growth in self.price.per_guest:
            alone = [rule.Budget(self.record.limits, now, users=())]
            alone += [rule.Budget(group.limits, now, users=(), group=group.name) for group in self._groups]
            broken += rule.violations(self.price.claim, growth, alone, ())
        return broken

    def budgets(self) -> list[rule.Budget]:
        if self._budgets is None:
            self._budgets = self._read_budgets() if self.price.growth else []
        return self._budgets

    def _read_budgets(self) -> list[rule.Budget]:
        cluster, growth = self._cluster, self.price.growth
        bound_running = any(meter.scope == RUNNING for limits in self._limits for meter in limits.listed)
        depth = Depth(live_status=bound_running, backups=self.backs_up)
        found = [budgets.own_budget(Accountant(cluster, self.record, depth))] if self.record else []
        bound = (group for group in self._groups if group.limits.bind(growth))
        found += [budgets.group_budget(cluster, self._quotas, group, depth) for group in bound]
        found += budgets.capacities(cluster, growth)
        for pool, user in self._holds.damaged.items():
            if any(user is None or budget.users is None or user in budget.users for budget in found):
                raise QuotaError(
                    f"{self._user}: the hold in pool {pool} is damaged or from a newer release, so it is not known "
                    "what is held. Delete that pool once its pipeline is over"
                )
        return found

    def violations(self, holds: Collection[Hold]) -> list[Violation]:
        """Of two violations on one dimension, the one that says "no bound" or "soft cap" is the one to mend."""
        claims = [hold.claim for hold in holds]
        unbounded = {violation.dimension for violation in self._broken if violation.limit is None}
        sums = _other_than(unbounded, rule.violations(self.price.claim, self.price.growth, self.budgets(), claims))
        found = [*self._broken, *sums]
        if self.record and not any(each.dimension == f"disk.{self.record.private_storage}" for each in found):
            found += out_of_space(self._cluster, self.record, self.price)
        return found

    def verdict(self, violations: Iterable[Violation] = ()) -> Verdict:
        verdict = Verdict(tuple(violations), growth=usage_document(self.price.growth))
        if self.record is None:
            return verdict
        usage = usage_document(self.budgets()[0].used) if self.budgets() else {}
        if not self.backs_up:
            usage.pop(BACKUPS.usage_key, None)  # they were not counted, which is not the same as none
        return replace(verdict, pool=self.record.pool, usage=usage)


def _other_than(dimensions: Collection[str], violations: Iterable[Violation]) -> list[Violation]:
    return [violation for violation in violations if violation.dimension not in dimensions]
