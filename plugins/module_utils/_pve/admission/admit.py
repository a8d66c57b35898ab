# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Take questions through their admissions, and wait for the outcomes. The gateway does that in its own `batches`."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Sequence
from dataclasses import replace

from ..._core.errors import QuotaError, UnknownUsageError
from ..api.client import Client
from ..store.holds import Hold
from .admission import Admission
from .batch import Batch, first_that_fit, pause
from .decide import decide
from .own_holds import OwnHolds
from .priced import hold_for
from .question import Decision, Question
from .rounds import Round, begin_round, read_holds
from .vmids import ChosenVmids

LONGEST_ROUND = 300


def admit(
    client: Client, question: Question, first_round: Round | None = None, rng: random.Random | None = None
) -> Decision:
    """Decide one question. `first_round` is the caller's own `begin_round`, if it has made one already.

    An error is a `BadRequestError`, a `RefusedError` or an `UnknownUsageError`, and leaves nothing held.
    """
    return admit_all(OwnHolds(client), [question], first_round, rng)[0].result()


def admit_all(
    own: OwnHolds, questions: Sequence[Question], first_round: Round | None = None, rng: random.Random | None = None
) -> list[Admission]:
    """Judge them in order, each on top of those admitted before it. Each ends with an outcome of its own.

    They must not change the same guest, since none of them is acted on until all are decided.
    """
    rng, chosen = rng or random.SystemRandom(), ChosenVmids(questions)
    admissions = [Admission(question, rng, chosen) for question in questions]
    try:
        round_ = first_round or begin_round(own.client, holding=any(each.holding for each in questions))
        _admit(admissions, own, round_, rng)
        _add_up_checks(admissions, round_)
    except QuotaError as error:
        for admission in admissions:
            admission.fail(error)
    finally:
        own.flush()  # nothing was started on a hold that it withdraws, and if this fails, that expires
    return admissions


def _admit(waiting: Sequence[Admission], own: OwnHolds, round_: Round, rng: random.Random) -> None:
    """Repeat rounds until each has an outcome, or patience runs out. Without rivals, one is enough."""
    first, slowest, waits = round_.cluster, 0, 0
    while True:
        slowest = _run_batches(waiting, own, round_, rng, slowest)
        if not (waiting := [admission for admission in waiting if not admission.outcome]):
            return
        own.flush()
        waits += 1
        own.client.sleep(pause(rng, waits))
        cluster, patience = round_.cluster.anew(), max(8 * slowest, *(each.question.patience for each in waiting))
        if cluster.now - first.now > patience:
            for admission in waiting:
                with contextlib.suppress(QuotaError):  # that is then its outcome
                    admission.outcome = admission.decision_after_waiting(patience)
            return
        round_ = Round(cluster, read_holds(cluster, own.known()))


def _run_batches(waiting: Sequence[Admission], own: OwnHolds, round_: Round, rng: random.Random, slowest: int) -> int:
    """Price them, and hold and judge those that need it. Returns how many seconds the slowest reading so far took."""
    needs_batch = own.client.each(lambda admission: admission.propose(round_), waiting)
    priced = [admission for admission, needs in zip(waiting, needs_batch, strict=True) if needs]
    if not priced:
        return slowest
    cluster = round_.cluster.anew()
    slowest = max(slowest, cluster.now - round_.cluster.now)
    while priced and slowest <= LONGEST_ROUND:
        fitting = first_that_fit(priced)
        batch = Batch(own, fitting, cluster, rng, slowest)
        list(batch.run())
        priced, cluster, slowest = priced[len(fitting) :], cluster.anew(), max(slowest, batch.longest_reading)
    for admission in waiting if slowest > LONGEST_ROUND else ():
        admission.fail(
            UnknownUsageError(
                f"{admission.question.account}: reading usage took {slowest} s, and no hold can be granted if it takes "
                f"more than {LONGEST_ROUND}. Nothing is held: find the node or storage that is slow"
            )
        )
    return slowest


def _add_up_checks(admissions: Sequence[Admission], round_: Round) -> None:
    """Judge each check again as if those before it were held, since a check holds nothing."""
    admitted: list[Hold] = []
    for admission in admissions:
        decision = admission.outcome
        if admission.question.holding or not isinstance(decision, Decision) or not (inputs := decision.inputs):
            continue
        if admitted and decision.verdict.admitted:
            try:
                admission.outcome = decision = replace(decision, verdict=decide(inputs.beside(admitted)))
            except QuotaError as error:
                admission.outcome = error
                continue
        if decision.verdict.admitted and admission is not admissions[-1]:
            admitted.append(replace(hold_for(inputs, round_.cluster), id=f"check{len(admitted)}", granted=True))
