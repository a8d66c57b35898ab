# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit dates: records that have expired or soon will, and boosts whose end leaves an account over quota."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

from ..._core.findings import Finding, some
from ..._policy.boosts import on_day
from .findings import of_account, shared
from .view import View

WARNING_DAYS = 14


def expiries(view: View) -> Iterator[Finding]:
    for record in view.records:
        if record.expires is None:
            continue
        account, days_left = record.account, (record.expires - view.cluster.today).days
        if 0 <= days_left <= WARNING_DAYS:
            words = f"the record expires after {record.expires}, and then nothing may grow. Extend `expires` if need be"
            yield shared("expires_soon", account, words, record.expires)
        elif days_left < 0 and (guests := view.cluster.members(record.pool)):
            expired, fix = f"the record expired after {record.expires}", "Remove them and offboard, or extend `expires`"
            words = f"{expired}, and pool {record.pool} still has guests: {some(guests)}. {fix}"
            yield of_account("expired_record", account, words, cause=f"{expired}, and guests are left. {fix}")


def ending_boosts(view: View) -> Iterator[Finding]:
    """Find each account's first boost whose end leaves it over quota. Until that is near, it is only information."""
    for account, status in view.statuses.items():
        if not (status.record and status.record.boosts) or status.failure:
            continue
        plain = view.unboosted.record(account)
        record = plain and replace(plain, boosts=status.record.boosts)  # with those that managers gave
        already = {(violation.dimension, violation.scope) for violation in status.violations()}
        today = view.cluster.today
        for last in sorted({boost.last for boost in status.record.boosts if today <= boost.last < date.max}):
            after = replace(status, quota=record and on_day(record, last + timedelta(days=1)))
            if over := [each for each in after.violations() if (each.dimension, each.scope) not in already]:
                facts = "; ".join(each.message.removeprefix(f"{account}: ") for each in over)
                words = (
                    f"a boost ends after {last}, and then the account {facts}. "
                    "Shrink or remove a guest by then, or extend the boost"
                )
                found = of_account("boost_ending", account, words, last)
                yield found if (last - today).days <= WARNING_DAYS else found._replace(severity="info")
                break
