# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One admission, from top to bottom. A task, a list of requests and a call through the gateway all come this way."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace

from ..._core.errors import BadRequestError, QuotaError, RefusedError, UnknownUsageError
from ..._core.verdict import Verdict, Violation
from ..api.client import Client
from ..pricing.price import Price, price_requests
from ..pricing.request import Request
from ..pricing.resources import price_resources
from .decide import decide
from .holds import Round
from .inputs import read_inputs
from .payer import Payer, resolve_payer
from .protocol import HoldProtocol
from .question import Decision, Question
from .retirement import hand_over, refuse_retired
from .vmids import VmidChoice


def admit(
    client: Client, question: Question, first_round: Round | None = None, rng: random.Random | None = None
) -> Decision:
    """`first_round` is the caller's own `holds.begin_round`, if it had to look at the cluster to put the question.

    An error is a `BadRequestError`, a `RefusedError` or an `UnknownUsageError`, and leaves nothing held.
    """
    rng = rng or random.SystemRandom()
    try:
        with HoldProtocol(client, question, rng, first_round) as protocol:
            return _admit(question, protocol, VmidChoice(question, rng))
    except (BadRequestError, RefusedError, UnknownUsageError):
        raise
    except QuotaError as error:
        raise UnknownUsageError(str(error)) from error


def _admit(question: Question, protocol: HoldProtocol, vmids: VmidChoice) -> Decision:
    """Without rivals there are two rounds: one that writes an undecided hold, and one that grants it."""
    while True:
        round_ = protocol.next_round()

        payer = resolve_payer(round_.cluster, question)
        if isinstance(payer, Violation):
            return Decision(Verdict((payer,)))
        round_ = round_._replace(holds=round_.holds.paid_by(payer.quotas.owners))

        requests = vmids.requests_with_free_vmids(round_, payer)
        if payer.record:
            refuse_retired(round_.cluster, payer.account, requests)
        price = _price(round_, payer, question, requests)

        inputs = read_inputs(round_, question, payer, price)

        verdict = decide(inputs)
        decision = Decision(verdict, [item.target for item in price.requests], inputs.needs_hold, price.digests)
        if not (verdict.admitted and inputs.needs_hold and question.holding):
            return decision

        if outcome := protocol.hold(round_, inputs):
            if outcome.hold:
                hand_over(round_.cluster, payer.account, requests)
            return replace(decision, verdict=replace(verdict, violations=outcome.violations, hold=outcome.hold))


def _price(round_: Round, payer: Payer, question: Question, requests: Sequence[Request]) -> Price:
    if question.resources is not None:
        return price_resources(round_.cluster, question.resources)
    being_created = round_.holds.creating(payer.account)
    return price_requests(payer.accountant(round_.cluster, requests), requests, being_created)
