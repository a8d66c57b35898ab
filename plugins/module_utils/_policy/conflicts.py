# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What no single record can show: the ways in which records and groups contradict one another."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from . import names
from .model import Group, Record
from .places import Place, suggestion


def report_conflicts(records: Mapping[str, Record], groups: Iterable[Group], top: Place) -> None:
    _shared_pools(records.values(), top / "users")
    _shared_private_storages(records.values(), top / "users")
    _overlapping_ranges(records.values(), top / "users")
    for group in groups:
        for member in group.members:
            if member not in records:
                hint = suggestion(member, records) if len(records) < 20 else ""
                (top / "groups" / group.name / "members").report(f"{member} has no record in this policy{hint}")


def _shared_pools(records: Iterable[Record], at: Place) -> None:
    owners: dict[str, str] = {}
    for record in records:
        owner = owners.setdefault(record.pool, record.account)
        if owner != record.account:
            cause = ", the same name in another realm" if names.login(owner) == names.login(record.account) else ""
            (at / record.account / "pool").report(
                f"{record.pool} is also the pool of {owner}{cause}; give each user a `pool` of their own"
            )


def _shared_private_storages(records: Collection[Record], at: Place) -> None:
    owners = {record.private_storage: record.account for record in records}
    for record in records:
        for storage in (*record.storages, *record.media_storages):
            if storage in owners and storage != record.pool:
                (at / record.account).report(f"{storage} is the private storage of {owners[storage]}; name another")


def _overlapping_ranges(records: Iterable[Record], at: Place) -> None:
    ranges = sorted((vmids[0], vmids[-1], record.account) for record in records if (vmids := record.pins.vmids))
    reach, holder = 0, ""
    for low, high, user in ranges:
        if low <= reach:
            (at / user / "vmid-range").report(
                f"overlaps the range of {holder} from {low} to {min(high, reach)}; give each user their own"
            )
        if high > reach:
            reach, holder = high, user
