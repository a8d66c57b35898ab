# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a new guest that one account has no room for would fit in one of the caller's projects."""

from __future__ import annotations

import random
from dataclasses import replace

from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._pve.admission.admission import Admission
from ...plugins.module_utils._pve.admission.holds import Round
from ...plugins.module_utils._pve.admission.question import Decision, Question
from .new_guests import accounts_of

_MOST_TRIED = 3


def project_with_room(seen: Round, question: Question, user: str) -> Record | None:
    """Find a project with room. It blocks, and holds nothing. A restore's dialog has no field for the pool."""
    request = question.items[0]
    if not request.definition.makes_guest or request.restores:
        return None
    projects = [each for each in accounts_of(seen.cluster, user) if each.project and each.account != question.account]
    for project in projects[:_MOST_TRIED]:
        moved = replace(request, params={**request.params, "pool": project.pool})
        check = Admission(replace(question, account=project.account, items=[moved], hold_seconds=None), random.Random())
        check.propose(seen)
        if isinstance(check.outcome, Decision) and check.outcome.verdict.admitted:
            return project
    return None
