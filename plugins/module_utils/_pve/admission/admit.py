# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One admission by itself, from top to bottom: the batch of one."""

from __future__ import annotations

import random

from ..._core.errors import QuotaError, UnknownUsageError
from ..api.client import Client
from .admission import Admission
from .batch import Batch, pause
from .holds import Round, begin_round, read_holds
from .own_holds import OwnHolds
from .question import Decision, Question

LONGEST_ROUND = 300


def admit(
    client: Client, question: Question, first_round: Round | None = None, rng: random.Random | None = None
) -> Decision:
    """`first_round` is the caller's own `holds.begin_round`, if it had to look at the cluster to put the question.

    An error is a `BadRequestError`, a `RefusedError` or an `UnknownUsageError`, and leaves nothing held.
    """
    rng = rng or random.SystemRandom()
    admission, own = Admission(question, rng), OwnHolds(client)
    try:
        return _admit(admission, own, first_round or begin_round(client, holding=question.holding), rng)
    except QuotaError as error:
        admission.fail(error)
        return admission.result()
    finally:
        own.flush()  # nothing was started on a hold that it withdraws, and if this fails, that expires


def _admit(admission: Admission, own: OwnHolds, round_: Round, rng: random.Random) -> Decision:
    """Without rivals it is priced, held and judged once."""
    first, slowest, waits = round_.cluster, 0, 0
    while True:
        if admission.propose(round_):
            cluster = round_.cluster.anew()
            slowest = _slowest(admission, slowest, cluster.now - round_.cluster.now)
            batch = Batch(own, [admission], cluster, rng, slowest)
            list(batch.run())
            slowest = _slowest(admission, slowest, batch.longest_reading)
        if admission.outcome:
            return admission.result()
        own.flush()
        waits += 1
        own.client.sleep(pause(rng, waits))
        cluster, patience = round_.cluster.anew(), max(admission.question.patience, 8 * slowest)
        if cluster.now - first.now > patience:
            return admission.decision_after_waiting(patience)
        round_ = Round(cluster, read_holds(cluster, own.known()))


def _slowest(admission: Admission, so_far: int, seconds: int) -> int:
    if seconds > LONGEST_ROUND:
        raise UnknownUsageError(
            f"{admission.question.account}: reading usage took {seconds} s, and no hold can be granted if it takes "
            f"more than {LONGEST_ROUND}. Nothing is held: find the node or storage that is slow"
        )
    return max(so_far, seconds)
