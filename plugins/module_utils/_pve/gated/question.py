# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From gated tasks to a question for admission, which knows only plain requests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._core.verdict import Violation
from ..admission.holds import Round
from ..admission.payer import resolve_payer
from ..admission.question import Question
from ..admission.vmids import candidates
from ..pricing.changes import GuestChanges
from ..pricing.price import perform
from ..pricing.request import Request
from .intent import Intent
from .resolve import KnownGuests, resolve
from .sources import refuse_other_peoples


class Resolved(NamedTuple):
    question: Question
    last_items: Sequence[int | None]  # for each task, the index of its last request


def resolve_tasks(seen: Round, question: Question, intents: Sequence[Intent]) -> Resolved:
    """Each task is resolved on the guests as the earlier ones leave them."""
    payer = resolve_payer(seen.cluster, question)
    if isinstance(payer, Violation):
        return Resolved(question, [None] * len(intents))  # admission denies it for the same reason
    changes = GuestChanges(payer.accountant(seen.cluster, ()), seen.holds.creating(payer.account))
    items: list[Request] = []
    last_items: list[int | None] = []
    chosen: list[int] = []

    def free_vmid() -> int:
        named = (vmid for intent in intents for vmid in intent.guests.vmids)
        chosen.extend(candidates(seen, payer, [*chosen, *named]))
        return chosen[-1]

    for number, intent in enumerate(intents, 1):
        requests = resolve(intent, KnownGuests.after(changes), free_vmid, will_run=question.holding)
        if payer.record:
            refuse_other_peoples(requests, payer.record, changes)
        for request in requests if number < len(intents) else ():
            perform(changes, request)
        items += requests
        last_items.append(len(items) - 1 if requests else None)
    return Resolved(replace(question, items=items, any_vmids=frozenset(chosen)), last_items)
