# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit holds: expired and damaged ones."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.findings import Finding
from ..admission.rounds import read_holds
from ..store.holds import pool_of
from .findings import finding, of_account
from .view import View


def stale_holds(view: View) -> Iterator[Finding]:
    found = read_holds(view.cluster)
    for hold in found.dead:
        words = (
            f"hold {hold.id} expired and was never released. It counts for nothing, and "
            f"later admissions that hold room remove it; so does `pveum pool delete {pool_of(hold.batch)}`"
        )
        yield of_account("stale_hold", hold.claim.account, words, hold.id)
    for pool, user in found.damaged.items():
        fix = f"Run `pveum pool delete {pool}`"
        message = f"The hold in pool {pool} is damaged, so it is not known what it holds. {fix}"
        yield finding("damaged_hold", user, message, pool)
