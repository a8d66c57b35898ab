# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit records: over quota, outside a pin, expired, damaged, or with unknown usage."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.findings import Finding
from ..admission.pins import expired, outside_pins_of
from .findings import finding, some
from .view import View


def over_quota(view: View) -> Iterator[Finding]:
    for status in (*view.statuses.values(), *view.group_statuses.values()):
        account = None if status.group else status.name
        for violation in status.violations():
            yield finding("over_quota", account, f"{violation.message}. Shrink or remove a guest, or raise the limit")


def unknown_usage(view: View) -> Iterator[Finding]:
    for account, status in view.statuses.items():
        if status.quota is None:
            yield finding("damaged_record", account, f"{account}: {status.error}")
        elif status.error:
            yield finding("usage_unknown", account, f"{account}: usage cannot be read: {status.error}")
    for account in view.accounts - set(view.statuses):
        if account in view.admins:
            yield finding(
                "unlimited_user", account, f"{account}: is in `admins` and has no record, so no limit binds them"
            )
        else:
            yield finding(
                "no_record", account, f"{account}: has no record. Check the id and its realm, or provision one"
            )
    if view.policy_damage:
        yield finding("damaged_record", None, view.policy_damage)


def outside_pins(view: View) -> Iterator[Finding]:
    for record in view.records:
        for vmid, allocation in view.statuses[record.account].allocations.items():
            for violation in outside_pins_of(record, allocation):
                message = f"{violation.message} (guest {vmid}). Move or change the guest, or widen the pin"
                yield finding("outside_pin", record.account, message)


def expired_records(view: View) -> Iterator[Finding]:
    for record in view.records:
        guests = view.cluster.members(record.pool)
        if guests and record.expires and expired(record, view.cluster.now):
            yield finding(
                "expired_record",
                record.account,
                f"{record.account}: the record expired after {record.expires}, and pool {record.pool} still has "
                f"guests: {some(guests)}. Remove them and offboard the user, or extend `expires`",
            )
