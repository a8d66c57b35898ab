# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The steps of one admission. A task, a list of requests and a call through the gateway all come this way."""

from __future__ import annotations

import contextlib
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._core.errors import BadRequestError, QuotaError, RefusedError, UnknownUsageError
from ..._core.verdict import Verdict, Violation
from ..store.holds import Hold, Purpose
from .decide import decide
from .inputs import DecisionInputs, read_inputs
from .overlap import conflicts
from .payer import resolve_payer
from .priced import Priced, hold_for, price_question
from .question import Decision, Question
from .retirement import end_retirement, refuse_retired
from .rivals import Turn, busy_guest, goes_first, must_wait
from .rounds import Round
from .vmids import ChosenVmids, VmidChoice


class Admission:
    """One question on its way to an outcome. It is priced on one reading, and judged on the next: its batch's."""

    hold: Hold
    priced_on: Round
    budgets: frozenset[str]  # the account and the groups whose usage it needs

    def __init__(self, question: Question, rng: random.Random, chosen: ChosenVmids | None = None) -> None:
        self.question = question
        self.outcome: Decision | QuotaError | None = None
        self.act_by = float("inf")  # for a call that was granted a hold, on the monotonic clock
        self._vmids = VmidChoice(question, rng, chosen or ChosenVmids([question]))
        self._inputs: DecisionInputs | None = None
        self._admitted: Decision | None = None  # the outcome, once its hold is granted
        self._busy: Decision | None = None  # the outcome, if the request on the same guest does not end in time
        self._in_the_way: set[tuple[str, bool]] = set()  # the holds that it last made way for, and their states
        self._met_rivals = False
        # The first claim may be a guess. If the batch's reading shows it too small, the admission is proposed anew.
        self._may_guess = question.holding and len(question.items) == 1

    @property
    def is_granted(self) -> bool:
        return isinstance(self.outcome, Decision) and self.outcome.verdict.hold is not None

    def result(self) -> Decision:
        if isinstance(self.outcome, Decision):
            return self.outcome
        raise self.outcome or UnknownUsageError(f"{self.question.account}: there is no verdict yet")

    def propose(self, round_: Round) -> bool:
        """Price it, and return whether it now needs a batch. Otherwise it has an outcome, or is still waiting."""
        if self._in_the_way and self._in_the_way <= {(hold.id, hold.granted) for hold in round_.holds.live}:
            return False
        with self._errors_as_outcome():
            guess, self._may_guess = self._may_guess, False
            if (priced := self._price(round_, guess=guess)) is None:
                return False
            holds = priced.needs_hold and self.question.holding
            if not holds or priced.too_large_by_itself:
                if guess:
                    return self.propose(round_)
                decision = _decision(read_inputs(round_, priced))
                if not (holds and decision.verdict.admitted):  # a reservation may have paid for it
                    self._end(decision)
                    return False
            self.hold, self.priced_on = hold_for(priced, round_.cluster), round_
            self.budgets = frozenset([priced.payer.account, *(f"group {group.name}" for group in priced.payer.groups)])
            return True
        return False

    def read(self, round_: Round) -> None:
        """Price it again, now that others can see its hold, and read the budgets."""
        self._inputs = None
        with self._errors_as_outcome():
            if self.outcome is None and (priced := self._price(round_)):
                self._inputs = read_inputs(round_, priced)

    def judge(self, admitted: Sequence[Hold]) -> Turn:
        """Judge it on top of the holds that were admitted before it on the same reading."""
        with self._errors_as_outcome():
            if self.outcome is None and (inputs := self._inputs):
                return self._judge(inputs.beside(admitted))
        return Turn.LEAVE

    def grant(self, seconds_to_act: int) -> None:
        """Admit it, after `judge` has let it go and its batch has found that there is still time."""
        with self._errors_as_outcome():
            if self.outcome is None and self._admitted and self._inputs:
                self.act_by = time.monotonic() + seconds_to_act
                end_retirement(self.priced_on.cluster, self._inputs.payer.account, self._inputs.price.requests)
                self.hold = replace(self.hold, granted=True)
                self._end(self._admitted)

    def decision_after_waiting(self, seconds: int) -> Decision:
        """Stop waiting. It is denied if a request on the same guest did not end, and otherwise this raises an error."""
        cause = "other requests for the same room stayed undecided" if self._met_rivals else "Proxmox is slow to answer"
        error = UnknownUsageError(
            f"{self.question.account}: no verdict in {seconds} s, as {cause}. Nothing is held: try again"
        )
        self._end(error)
        if self._busy is None:
            raise error
        return self._busy

    def fail(self, error: QuotaError) -> None:
        if not isinstance(error, BadRequestError | RefusedError | UnknownUsageError):
            cause, error = error, UnknownUsageError(str(error))
            error.__cause__ = cause
        self._end(error)

    def _price(self, round_: Round, *, guess: bool = False) -> Priced | None:
        payer = resolve_payer(round_.cluster, self.question)
        if isinstance(payer, Violation):
            self._end(Decision(Verdict((payer,))))
            return None
        requests = self._vmids.requests_with_free_vmids(round_, payer)
        if payer.record:
            refuse_retired(round_.cluster, payer.account, requests)
        return price_question(round_, self.question, payer, requests, guess=guess)

    def _judge(self, inputs: DecisionInputs) -> Turn:
        decision, others = _decision(inputs), inputs.holds.live
        self._busy, self._in_the_way = None, set()
        if not (decision.verdict.admitted and inputs.needs_hold):
            self._end(decision)
            return Turn.LEAVE
        # A task or a call on the same guest ends soon, and is waited for. A reservation may last for days.
        for vmid, hold in conflicts(inputs, [hold for hold in others if hold.granted]):
            self._busy = replace(
                decision, verdict=replace(decision.verdict, violations=(busy_guest(inputs, vmid, hold),))
            )
            self._in_the_way.add((hold.id, True))
            if hold.purpose is Purpose.RESERVE:
                self._end(self._busy)
        if self._busy or not self.hold.claim.includes(inputs.claim):
            return Turn.LEAVE
        if not must_wait(inputs, others):
            self._admitted = replace(decision, verdict=replace(decision.verdict, hold=self.hold.id))
            return Turn.GO
        self._met_rivals = True
        older = [hold for hold in others if goes_first(hold, self.hold)]
        if not must_wait(inputs, older):
            return Turn.STAY
        self._in_the_way = {(hold.id, False) for hold in older if not hold.granted}
        return Turn.LEAVE

    def _end(self, outcome: Decision | QuotaError) -> None:
        """Set the outcome. The first one stands, as when its asker has given up while it was being judged."""
        self.outcome = self.outcome or outcome

    @contextlib.contextmanager
    def _errors_as_outcome(self) -> Iterator[None]:
        try:
            yield
        except QuotaError as error:
            self.fail(error)


def _decision(inputs: DecisionInputs) -> Decision:
    price = inputs.price
    return Decision(decide(inputs), [item.target for item in price.requests], inputs.needs_hold, price.digests, inputs)
