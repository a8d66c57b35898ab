# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Findings on holds that a run left behind."""

from __future__ import annotations

from collections.abc import Iterator

from ..admission.holds import survey
from .findings import Finding
from .view import View


def left_behind(view: View) -> Iterator[Finding]:
    found = survey(view.cluster)
    for hold in found.dead:
        yield Finding(
            "stale_hold",
            hold.claim.user,
            f"{hold.claim.user}: hold {hold.id} expired and was never released. It counts for nothing, and the next "
            f"admission that holds room removes it; so does `pveum pool delete {hold.poolid}`",
        )
    for pool, user in found.damaged.items():
        yield Finding(
            "damaged_hold",
            user,
            f"The hold in pool {pool} is damaged, so it is not known what it holds. Run `pveum pool delete {pool}`",
        )
