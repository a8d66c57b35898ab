# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Findings on records: who is past a limit, outside a pin or out of time, and for whom that cannot be told."""

from __future__ import annotations

from collections.abc import Iterator

from ..admission.pins import expired, outside_pins_of
from .findings import Finding, some
from .view import View


def over_quota(view: View) -> Iterator[Finding]:
    for account in (*view.accounts.values(), *view.budgets):
        user = None if account.group else account.name
        for violation in account.violations():
            yield Finding("over_quota", user, f"{violation.message}. Shrink or remove a guest, or raise the limit")


def unknown(view: View) -> Iterator[Finding]:
    for user, account in view.accounts.items():
        if account.holder is None:
            yield Finding("damaged_record", user, f"{user}: {account.error}")
        elif account.error:
            yield Finding("usage_unknown", user, f"{user}: usage cannot be read: {account.error}")
    for user in view.users - set(view.accounts):
        if user in view.admins:
            yield Finding("unlimited_user", user, f"{user}: is in `admins` and has no record, so no limit binds them")
        else:
            yield Finding("no_record", user, f"{user}: has no record. Check the id and its realm, or provision one")
    if view.damage:
        yield Finding("damaged_record", None, view.damage)


def outside_pins(view: View) -> Iterator[Finding]:
    for record in view.records:
        for vmid, allocation in view.accounts[record.account].allocations.items():
            for violation in outside_pins_of(record, allocation):
                message = f"{violation.message} (guest {vmid}). Move or change the guest, or widen the pin"
                yield Finding("outside_pin", record.account, message)


def expired_records(view: View) -> Iterator[Finding]:
    for record in view.records:
        guests = view.cluster.members(record.pool)
        if guests and record.expires and expired(record, view.cluster.now):
            yield Finding(
                "expired_record",
                record.account,
                f"{record.account}: the record expired after {record.expires}, and pool {record.pool} still has "
                f"guests: {some(guests)}. Remove them and offboard the user, or extend `expires`",
            )
