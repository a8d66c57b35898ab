# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Mark the requests of a list so that a second run of it is not blocked by the hold that a killed run left.

A second run has fewer requests than the first, as some of its work is done. So the list is what identifies it.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..pricing.request import Request
from .intent import Intent
from .resolve import Resolved


def marked_requests(intents: Sequence[Intent], tasks: Sequence[Resolved]) -> Iterator[Request]:
    """The list's requests, with its retry key on those of each guest that several of its tasks act on."""
    # Any logged-in user can read a hold. An intent has no secrets.
    key = hashlib.sha256(repr(intents).encode()).hexdigest()[:12]
    for task in tasks:
        same_guest = [(intent, other) for intent, other in zip(intents, tasks, strict=True) if other.vmid == task.vmid]
        # Of two runs that both make a guest, one stops there: see `must_change` of a step.
        is_new = same_guest[0][1].creates
        marked = len(same_guest) > 1 and (is_new or all(_is_idempotent(*each) for each in same_guest))
        yield from (replace(request, retry_key=key) if marked else request for request in task.requests)


def _is_idempotent(intent: Intent, task: Resolved) -> bool:
    fills_empty_slots = any(call.reuse or call.when.keys() & {"empty", "no_snapshot"} for call in intent.if_present)
    return fills_empty_slots or all(request.repeatable for request in task.requests)
