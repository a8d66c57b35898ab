# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is stored beside a record's limits: its policy's name, its tier, and the mark that `expire` leaves."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import Any, NamedTuple

from ..._policy import names, values
from ..._policy.model import Record
from ..._policy.places import Place, Reader

POLICY, TIER, EXPIRED_AFTER, LOCKED_ON = KEYS = ("policy", "tier", "expired-after", "locked-on")
_READERS: dict[str, Reader] = {POLICY: names.POLICY, TIER: names.TIER, EXPIRED_AFTER: values.day, LOCKED_ON: values.day}


class Labels(NamedTuple):
    policy: str | None = None
    tier: str | None = None
    expired_after: date | None = None
    locked_on: date | None = None
    policy_lost: bool = False  # the record is too damaged to say which policy it belongs to


def labels_of(record: Record) -> dict[str, Any]:
    """The labels to store. A policy with no name is null, so that it can be told from a name that was cut off."""
    days = {EXPIRED_AFTER: record.expired_after, LOCKED_ON: record.locked_on} if record.locked else {}
    optional = {TIER: record.tier, **{key: day and str(day) for key, day in days.items()}}
    return {POLICY: record.policy} | {key: label for key, label in optional.items() if label}


def read_labels(payload: Mapping[str, Any], at: Place) -> Labels:
    """Parse the labels in a payload. One that is not valid is reported to `at`, and comes out as None."""
    policy, tier, *days = (
        None if payload.get(key) is None else (at / key).read(reader, payload[key]) for key, reader in _READERS.items()
    )
    expired_after, locked_on = (day and date.fromisoformat(day) for day in days)
    return Labels(policy, tier, expired_after, locked_on, policy is None and payload.get(POLICY) is not None)
