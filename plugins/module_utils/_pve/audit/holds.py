# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit holds: expired and damaged ones."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.findings import Finding
from ..admission.holds import read_holds
from ..store.holds import pool_of
from .findings import finding
from .view import View


def stale_holds(view: View) -> Iterator[Finding]:
    found = read_holds(view.cluster)
    for hold in found.dead:
        yield finding(
            "stale_hold",
            hold.claim.account,
            f"{hold.claim.account}: hold {hold.id} expired and was never released. It counts for nothing, and "
            f"later admissions that hold room remove it; so does `pveum pool delete {pool_of(hold.batch)}`",
            about=hold.id,
        )
    for pool, user in found.damaged.items():
        yield finding(
            "damaged_hold",
            user,
            f"The hold in pool {pool} is damaged, so it is not known what it holds. Run `pveum pool delete {pool}`",
            about=pool,
        )
