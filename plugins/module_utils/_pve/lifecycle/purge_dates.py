# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""When an account may be purged."""

from __future__ import annotations

from datetime import date

from ..._policy.model import Record


def purge_day(record: Record, after_days: int) -> date | None:
    """Give the first day on which the account may be purged. None unless it is locked, and it is known since when.

    The days count from the lock and not from `expires`, or a mistake in the year would delete guests the same night.
    """
    if not (record.locked and record.locked_on):
        return None
    return _later(record.locked_on, after_days)


def earliest_purge_day(record: Record, last_day: date, after_days: int) -> date:
    """Give the day that its people are told. One that is not locked yet can be from the day after its last."""
    return purge_day(record, after_days) or _later(last_day, 1 + after_days)


def _later(day: date, days: int) -> date:
    return date.fromordinal(min(day.toordinal() + days, date.max.toordinal()))
