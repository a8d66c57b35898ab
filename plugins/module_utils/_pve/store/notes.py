# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is published with a record but changes no verdict. A note that cannot be read counts as absent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from ..._policy import names, values
from ..._policy.keys import GRACE_DAYS, UPLOAD_STORAGES
from ..._policy.model import Record
from ..._policy.places import Place, Reader

NOTED_KEYS = (GRACE_DAYS, UPLOAD_STORAGES)  # of a record's document
_EXPIRED = "expired-after"


@dataclass(frozen=True)
class Notes:
    policy: str | None = None
    tier: str | None = None
    grace_days: int = 0
    upload_storages: tuple[str, ...] = ()
    expired_after: date | None = None

    def record_keys(self) -> dict[str, Any]:
        uploads = {UPLOAD_STORAGES: self.upload_storages} if self.upload_storages else {}
        return {GRACE_DAYS: self.grace_days, **uploads}


def written_notes(record: Record) -> dict[str, Any]:
    notes = {
        "policy": record.policy,
        "tier": record.tier,
        GRACE_DAYS: record.grace_days,
        UPLOAD_STORAGES: record.upload_storages,
        _EXPIRED: record.locked and str(record.expired_after),
    }
    return {key: note for key, note in notes.items() if note}


def read_notes(notes: Mapping[str, Any]) -> Notes:
    def read(key: str, reader: Reader) -> Any:
        return Place().read(reader, notes[key]) if key in notes else None

    expired = read(_EXPIRED, values.day)
    return Notes(
        policy=read("policy", names.POLICY),
        tier=read("tier", names.TIER),
        grace_days=read(GRACE_DAYS, values.days) or 0,
        upload_storages=tuple(read(UPLOAD_STORAGES, values.listed(names.STORAGE)) or ()),
        expired_after=date.fromisoformat(expired) if expired else None,
    )
