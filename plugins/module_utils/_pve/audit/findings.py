# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What an audit can find. The codes are a promise: people filter and alert on them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple

from ..._core.dimensions import DISK
from ..._core.errors import QuotaError
from ..._core.findings import Finding, some
from ..._core.grouping import grouped
from ..._core.meters import Meter
from ..._core.verdict import number

_CODES = {
    "error": (
        "over_quota",
        "usage_unknown",
        "damaged_record",
        "damaged_hold",
        "allocate_outside_pool",
        "edit_pools",
        "storage_outside_record",
        "gated_can_grow",
        "edited_role",
        "hard_cap_missing",
        "hard_cap_full",
    ),
    "warning": (
        "outside_pin",
        "expired_record",
        "expires_soon",
        "boost_ending",
        "no_record",
        "unbounded_guest",
        "size_mismatch",
        "orphan_volume",
        "orphan_backup",
        "stale_lock",
        "guest_without_pool",
        "pool_without_record",
        "sub_pool",
        "missing_acl",
        "shadowed_acl",
        "missing_bridge",
        "wide_token_grant",
        "hard_cap_differs",
        "hard_cap_near",
        "duplicate_name",
        "oidc_username_claim",
        "stale_hold",
        "node_nearly_full",
        "user_cfg_size",
        "check_skipped",
    ),
    "info": ("node_in_maintenance", "shared_storage", "unlimited_user"),
}
SEVERITIES: Final = {code: severity for severity, codes in _CODES.items() for code in codes}
PROVISION: Final = "Run the provision playbook"


class Skipped(NamedTuple):
    what: str  # ends the sentence "Did not check ..."
    cause: str


def finding(code: str, account: str | None, message: str, about: object = "", cause: str = "") -> Finding:
    return Finding(code, SEVERITIES[code], account, message, str(about), cause)


def of_account(code: str, account: str, words: str, about: object = "", cause: str = "") -> Finding:
    """Make a finding whose message begins with its account. Those of several accounts with one `cause` are merged."""
    return finding(code, account, f"{account}: {words}", about, cause)


def shared(code: str, account: str, words: str, about: object = "") -> Finding:
    """Make an account's finding that is merged with those of other accounts in the same words."""
    return of_account(code, account, words, about, cause=words)


def in_gib(size: int) -> str:
    return number(Meter(DISK), size)


def checked(what: str, findings: Iterator[Finding | Skipped]) -> Iterator[Finding | Skipped]:
    """Run a check. One that cannot finish says so, and the others go on."""
    try:
        yield from findings
    except QuotaError as error:
        yield Skipped(what, str(error))


def by_cause(skipped: Iterable[Skipped]) -> Iterator[Finding]:
    """Make one finding for each reason why checks were skipped, as one missing privilege can stop many."""
    for cause, whats in grouped((cause, what) for what, cause in dict.fromkeys(skipped)).items():
        yield finding("check_skipped", None, f"Did not check {some(whats)}. {cause}", about=cause.partition(". ")[0])
