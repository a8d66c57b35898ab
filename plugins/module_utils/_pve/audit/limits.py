# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit records: over quota, outside a pin, damaged, or with unknown usage."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._core.findings import Finding
from ..._core.scopes import TOTAL
from ..._policy.model import POLICY_POOL
from ..admission.pins import outside_pins_of
from .findings import finding, of_account, shared
from .view import View


def over_quota(view: View) -> Iterator[Finding]:
    for status in (*view.statuses.values(), *view.group_statuses.values()):
        account = None if status.group else status.name
        for violation in status.violations():
            message = f"{violation.message}. Shrink or remove a guest, or raise the limit"
            scope = "" if violation.scope == str(TOTAL) else violation.scope
            about = filter(None, [status.group and f"group {status.group}", violation.dimension, scope])
            yield finding("over_quota", account, message, " ".join(about))


def unknown_usage(view: View) -> Iterator[Finding]:
    for account, status in view.statuses.items():
        if status.quota is None:
            yield shared("damaged_record", account, str(status.error))
        elif status.error:
            cause = f"usage cannot be read: {_for_any_account(view, account, status.error)}"
            yield of_account("usage_unknown", account, f"usage cannot be read: {status.error}", cause=cause)
        for dimension, failure in () if status.error else status.unread.items():
            words = f"{dimension.name} cannot be counted: {failure}"
            yield of_account("usage_unknown", account, words, dimension.name, _for_any_account(view, account, words))
    for account in view.accounts - set(view.statuses):
        if account in view.admins:
            yield of_account("unlimited_user", account, "is in `admins` and has no record, so no limit binds them")
        else:
            yield of_account("no_record", account, "has no record. Check the id and its realm, or provision one")
    if view.policy_damage:
        yield finding("damaged_record", None, view.policy_damage, POLICY_POOL)


def _for_any_account(view: View, account: str, error: str) -> str:
    """Take the account's own VMIDs and pool out of an error, so that accounts with the same cause can be merged."""
    pool = view.pools[account]
    own = {pool: "POOL", **{str(vmid): "VMID" for vmid in view.cluster.members(pool)}}
    # A status such as `failed: 595` may equal a VMID.
    return re.sub(r"(?<!failed: )(?<![\w.-])[\w-]+(?:\.[\w-]+)*", lambda word: own.get(word[0], word[0]), error)


def outside_pins(view: View) -> Iterator[Finding]:
    for record in view.records:
        for vmid, allocation in view.statuses[record.account].allocations.items():
            for violation in outside_pins_of(record, allocation):
                message = f"{violation.message} (guest {vmid}). Move or change the guest, or widen the pin"
                yield finding("outside_pin", record.account, message, f"{vmid} {violation.dimension}")
