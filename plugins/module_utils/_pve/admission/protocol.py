# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Admission that behaves as if under a lock, across machines, with no lock to break after a crash.

Two requests that cannot both fit never both go ahead: each writes an undecided hold before it reads the others', so
at least one of them sees the other.
"""

from __future__ import annotations

import contextlib
import random
from dataclasses import dataclass, replace

from ..._core.amounts import excess
from ..._core.errors import QuotaError
from ..._core.verdict import Verdict, Violation
from ..._policy.model import DamagedRecordError, Quotas
from ..api.client import Client
from ..api.cluster import Cluster
from ..api.privileges import Permissions
from ..api.quotas import quotas_for
from . import holds
from .case import Case, Question
from .holds import UNDECIDED_SECONDS, Hold, Survey

# Others stop counting an undecided hold after UNDECIDED_SECONDS. Its owner gives it up long before, which leaves room
# for nodes whose clocks differ.
DECIDE_WITHIN = UNDECIDED_SECONDS // 2
# Long enough to outlast the undecided hold of a run that crashed.
PATIENCE = UNDECIDED_SECONDS * 2
_LONGEST_PAUSE = 2.0


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    vmid: int | None = None
    needs_hold: bool = False


class Admission:
    def __init__(self, client: Client, question: Question, chance: random.Random | None = None) -> None:
        self._client = client
        self._question = question
        self._chance = chance or random.SystemRandom()
        self._own: Hold | None = None
        self._waits = 0

    def decide(self) -> Decision:
        try:
            return self._rounds()
        finally:
            # Nothing has been started on an own hold that is left here. If this fails too, it expires.
            with contextlib.suppress(QuotaError):
                self._withdraw()

    def _rounds(self) -> Decision:
        permissions = Permissions(self._client)
        began: int | None = None
        while True:
            cluster = Cluster(self._client, permissions)
            if self._question.hold_seconds is not None:
                # The time comes before the holds: one that looks expired then can no longer be granted.
                began = began or cluster.now
                if cluster.now - began > PATIENCE:
                    raise QuotaError(
                        f"{self._question.user}: no verdict in {PATIENCE} s, as other requests for the same room "
                        "stayed undecided. Nothing is held: try again"
                    )
            if decision := self._round(cluster):
                return decision

    def _round(self, cluster: Cluster) -> Decision | None:
        found = self._read_holds(cluster)
        others = [hold for hold in found.live if self._own is None or hold.id != self._own.id]
        quotas = quotas_for(cluster, self._question.policy_file)
        if refusal := _without_record(quotas, self._question.user):
            return Decision(Verdict((refusal,)))
        case = Case(cluster, self._question, quotas, found._replace(live=others), self._choose_vmid)

        violations = case.violations([hold for hold in others if hold.granted])
        if violations or not case.price.needs_hold or self._question.hold_seconds is None:
            return Decision(case.verdict(violations), case.price.target, case.price.needs_hold)

        if self._own is None:
            if case.must_wait_for(others):  # a hold made now would be the youngest, and only have to withdraw
                self._pause()
            else:
                self._create(cluster, case)
        elif not self._still_good(self._own, cluster, found, case):
            self._withdraw()
            self._pause()
        elif not case.must_wait_for(others):
            return self._grant(self._own, cluster, case)
        else:
            if case.must_wait_for([hold for hold in others if hold.granted or hold.seniority < self._own.seniority]):
                self._withdraw()
            self._pause()
        return None

    def _read_holds(self, cluster: Cluster) -> Survey:
        found = holds.survey(cluster)
        if self._question.hold_seconds is not None and found.dead:
            holds.sweep(self._client, found.dead)
        return found

    def _still_good(self, own: Hold, cluster: Cluster, found: Survey, case: Case) -> bool:
        """Others can see the hold, and it says no less than the request now costs."""
        claim = case.price.claim
        covers = claim.guest == own.claim.guest and not excess(claim.amounts, own.claim.amounts)
        return covers and cluster.now < own.created + DECIDE_WITHIN and any(hold.id == own.id for hold in found.live)

    def _create(self, cluster: Cluster, case: Case) -> None:
        cluster.permissions.require(holds.PRIVILEGES, "hold room")
        self._own = Hold(
            id=f"h{self._chance.getrandbits(64):016x}",
            claim=case.price.claim,
            created=cluster.now,
            expires=cluster.now + UNDECIDED_SECONDS,
            pool=case.record.pool if case.record else None,
            vmids=tuple(case.price.involved),
            nodes=tuple(case.price.nodes),
            jobs=case.price.backs_up,
        )
        holds.create(cluster, self._own)

    def _grant(self, own: Hold, cluster: Cluster, case: Case) -> Decision | None:
        hold = replace(own, granted=True, expires=cluster.now + (self._question.hold_seconds or 0))
        holds.rewrite(self._client, hold)
        stored = holds.fetch(self._client, hold.id)
        # Had this run stalled, another may have taken the hold for expired just before it was granted.
        in_time = Cluster(self._client, cluster.permissions).now < own.created + DECIDE_WITHIN
        if stored is None or not stored.granted or not in_time:
            self._withdraw()
            self._pause()
            return None
        self._own = None
        return Decision(replace(case.verdict(), hold=hold.id), case.price.target, needs_hold=True)

    def _withdraw(self) -> None:
        own, self._own = self._own, None
        if own:
            holds.delete(self._client, own)

    def _pause(self) -> None:
        self._waits += 1
        self._client.sleep(self._chance.uniform(0.5, 1) * min(0.05 * 2 ** min(self._waits, 10), _LONGEST_PAUSE))

    def _choose_vmid(self, free: list[int]) -> int:
        """The one that is held already, else the lowest. Once runs collide, they spread out."""
        if self._own and self._own.claim.guest and int(self._own.claim.guest) in free:
            return int(self._own.claim.guest)
        return self._chance.choice(free[: 1 + 8 * self._waits])


def _without_record(quotas: Quotas, user: str) -> Violation | None:
    try:
        if quotas.record(user) or user in quotas.admins:
            return None
    except DamagedRecordError as error:
        return Violation(dimension="record", message=f"{user}: {error}")
    similar = [other for other in quotas.users if other.lower().partition("@")[0] == user.lower().partition("@")[0]]
    fix = f"Did you mean {similar[0]}?" if similar else "Add the user to the policy, and provision it"
    return Violation(dimension="record", message=f"{user}: there is no quota record, so nothing is admitted. {fix}")
