# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The last step of an admission: a hold that works as a lock across machines, with no lock to break after a crash.

Two requests that cannot both fit never both go ahead: each writes an undecided hold before it reads the others', so
at least one of them sees the other.
"""

from __future__ import annotations

import contextlib
import random
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple, Self

from ..._core.dimensions import BACKUPS
from ..._core.errors import QuotaError, UnknownUsageError
from ..._core.verdict import Violation
from ..api.client import Client
from ..api.cluster import Cluster
from ..pricing.claims import flat_total
from ..pricing.effects import SIZE
from . import holds
from .decide import violations
from .hold_format import Hold
from .holds import CLOCK_MARGIN, UNDECIDED_SECONDS, Round
from .inputs import DecisionInputs
from .overlap import conflicts
from .question import Purpose, Question

LONGEST_ROUND = 300
MOST_SWEPT = 8
_LONGEST_PAUSE = 2.0


class HoldResult(NamedTuple):
    hold: str | None = None
    violations: tuple[Violation, ...] = ()


class HoldProtocol:
    """The undecided hold of one admission, over its rounds. It is withdrawn on exit unless it was granted."""

    def __init__(self, client: Client, question: Question, rng: random.Random, first_round: Round | None) -> None:
        self._client = client
        self._question = question
        self._rng = rng
        self._first_round = first_round
        self._cluster: Cluster | None = None  # as the latest round saw it
        self._own: Hold | None = None
        self._own_is_visible = False
        self._began = 0
        self._slowest_round = 0
        self._last_pause = 0.0
        self._waits = 0
        self._may_sweep = MOST_SWEPT

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        with contextlib.suppress(QuotaError):  # nothing was started on it, and if this fails too, it expires
            self._withdraw()

    def next_round(self) -> Round:
        """Begin a round. The holds that it returns are the others'."""
        if self._cluster is None:
            round_ = self._first_round or holds.begin_round(self._client, holding=self._question.holding)
            self._began = round_.cluster.now if self._question.holding else 0
        else:
            cluster = Cluster(self._client, self._cluster.permissions)
            self._adapt_to_slow_cluster(cluster, cluster.now - self._cluster.now)
            round_ = Round(cluster, holds.read_holds(cluster))
        self._cluster = round_.cluster
        if self._question.holding:
            self._sweep(round_.holds.dead)
        others = [hold for hold in round_.holds.live if self._own is None or hold.id != self._own.id]
        self._own_is_visible = len(others) < len(round_.holds.live)
        return round_._replace(holds=round_.holds._replace(live=others))

    def hold(self, round_: Round, inputs: DecisionInputs) -> HoldResult | None:
        """Create, grant or withdraw the hold of a request that fits beside the granted ones.

        None means that it takes another round.
        """
        cluster, others, own = round_.cluster, round_.holds.live, self._own
        if busy := self._conflict_denial(cluster, inputs):
            return HoldResult(violations=(busy,))
        if own is None and not _must_wait(inputs, others):
            self._create(cluster, _new_hold(inputs, cluster))
            return None
        if own and not self._still_valid(own, cluster, inputs):
            self._withdraw()
        elif own and not _must_wait(inputs, others):
            if self._grant(own, cluster):
                return HoldResult(own.id)
        elif own and _must_wait(inputs, [hold for hold in others if hold.granted or hold.seniority < own.seniority]):
            self._withdraw()  # of two undecided holds, the older stays
        self._wait(cluster)
        return None

    def _conflict_denial(self, cluster: Cluster, inputs: DecisionInputs) -> Violation | None:
        """A task or a call on the same guest ends soon, and is waited for. A reservation may last for days."""
        for vmid, hold in conflicts(inputs, [hold for hold in inputs.holds.live if hold.granted]):
            if hold.purpose is Purpose.RESERVE or self._out_of_patience(cluster):
                release = "" if self._question.purpose is Purpose.CALL else f", or release hold {hold.id}"
                return Violation(
                    dimension="hold",
                    message=f"{inputs.payer.account}: another request on guest {vmid} is under way, and the two would "
                    f"cost more together than each does alone. Try again when it is done{release}",
                )
        return None

    def _create(self, cluster: Cluster, hold: Hold) -> None:
        cluster.permissions.require(holds.PRIVILEGES, "hold room")
        self._own = replace(hold, id=f"h{self._rng.getrandbits(64):016x}", expires=hold.created + self._lifetime)
        holds.create(cluster, self._own)

    def _still_valid(self, own: Hold, cluster: Cluster, inputs: DecisionInputs) -> bool:
        """Others can see the hold, and it says no less than the request now costs."""
        return self._own_is_visible and cluster.now < own.expires - CLOCK_MARGIN and own.claim.includes(inputs.claim)

    def _grant(self, own: Hold, cluster: Cluster) -> bool:
        expires = cluster.now + self._slowest_round + (self._question.hold_seconds or 0)
        holds.rewrite(self._client, replace(own, granted=True, expires=expires))
        stored = holds.fetch(self._client, own.id)
        # Had this run stalled, another may have taken the hold for expired just before it was granted.
        in_time = Cluster(self._client, cluster.permissions).now < own.expires - CLOCK_MARGIN
        if stored is None or not stored.granted or not in_time:
            self._withdraw()
            return False
        self._own = None
        return True

    def _withdraw(self) -> None:
        own, self._own = self._own, None
        if own:
            holds.delete(self._client, own)

    def _wait(self, cluster: Cluster) -> None:
        if self._out_of_patience(cluster):
            raise UnknownUsageError(
                f"{self._question.account}: no verdict in {self._patience} s, as other requests for the same room "
                "stayed undecided. Nothing is held: try again"
            )
        self._waits += 1
        self._last_pause = self._rng.uniform(0.5, 1) * min(0.05 * 2 ** min(self._waits, 10), _LONGEST_PAUSE)
        self._client.sleep(self._last_pause)

    @property
    def _lifetime(self) -> int:
        """Of an undecided hold. It has to last from the round that wrote it to the end of the next."""
        return max(UNDECIDED_SECONDS, CLOCK_MARGIN + 3 * self._slowest_round)

    @property
    def _patience(self) -> int:
        return max(self._question.patience, 8 * self._slowest_round)

    def _out_of_patience(self, cluster: Cluster) -> bool:
        return cluster.now - self._began > self._patience

    def _adapt_to_slow_cluster(self, cluster: Cluster, seconds: int) -> None:
        """On a slow cluster, swap the undecided hold for one that will outlast this round."""
        self._slowest_round = max(self._slowest_round, int(seconds - self._last_pause))
        self._last_pause = 0
        if self._slowest_round > LONGEST_ROUND:
            raise UnknownUsageError(
                f"{self._question.account}: reading usage took {self._slowest_round} s, and no hold can be granted "
                f"if it takes more than {LONGEST_ROUND}. Nothing is held: find the node or storage that is slow"
            )
        if (own := self._own) and own.expires - own.created < self._lifetime and self._cluster:
            self._withdraw()
            self._create(self._cluster, replace(own, created=cluster.now))

    def _sweep(self, dead: list[Hold]) -> None:
        """A few, at random, so that admissions which run side by side do not all delete the same ones."""
        swept = self._rng.sample(dead, min(len(dead), self._may_sweep))
        self._may_sweep -= len(swept)
        holds.sweep(self._client, swept)


def _new_hold(inputs: DecisionInputs, cluster: Cluster) -> Hold:
    now = cluster.now
    changed = (cluster.listed[before.guest.vmid] for before, _after in inputs.price.steps if before.guest)
    return Hold(
        id="",
        claim=inputs.claim,
        total=flat_total(inputs.price),
        created=now,
        expires=now,
        purpose=inputs.question.purpose,
        caller=inputs.question.caller,
        pool=inputs.payer.pool,
        vmids=tuple(inputs.price.involved),
        nodes=tuple(inputs.price.nodes),
        jobs=inputs.price.grows(BACKUPS) or any(request.bulk for request in inputs.price.requests),
        ha=tuple(sorted({guest.vmid for guest in changed if guest.ha_state})),
    )


def _must_wait(inputs: DecisionInputs, others: Collection[Hold]) -> bool:
    """Whether these holds are in the way, should they all be granted."""
    return _rival_may_undercount(inputs, others) or any(conflicts(inputs, others)) or bool(violations(inputs, others))


def _rival_may_undercount(inputs: DecisionInputs, others: Collection[Hold]) -> bool:
    """A rival whose hold is undecided may have read the holds before ours was there, and be reading usage now.

    It must not find a guest smaller than this request was priced on, as when that guest is half restored.
    """
    keeps_room = not inputs.price.growth or any(SIZE in part.changes for part in inputs.claim.guests.values())
    sharing = {inputs.payer.account, *(member for group in inputs.payer.groups for member in group.members)}
    return keeps_room and any(not hold.granted and hold.claim.account in sharing for hold in others)
