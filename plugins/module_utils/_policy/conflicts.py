# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What no single record can show: the ways in which records and groups contradict one another."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from .._core.dimensions import MEDIA
from . import accounts, names
from .grants import named_storages
from .keys import FORMERLY, MEMBERS
from .model import Group, Record
from .places import Place, suggestion

MOST_PRIVATE_MEDIA = 25


def place_of(account: str, top: Place) -> Place:
    part, name = accounts.policy_keys(account)
    return top / part / name


def report_conflicts(records: Mapping[str, Record], groups: Iterable[Group], top: Place) -> None:
    _shared_pools(records.values(), top)
    _shared_private_storages(records.values(), top)
    _private_media(records.values(), top)
    _overlapping_ranges(records.values(), top)
    _unclear_renames(records, top)
    for group in groups:
        for member in group.members:
            if member not in records:
                hint = suggestion(member, records) if len(records) < 20 else ""
                (top / "groups" / group.name / MEMBERS).report(f"{member} has no record in this policy{hint}")


def _shared_pools(records: Iterable[Record], top: Place) -> None:
    owners: dict[str, str] = {}
    for record in records:
        owner = owners.setdefault(record.pool, record.account)
        if owner != record.account:
            twins = not record.project and names.login(owner) == names.login(record.account)
            cause = ", the same name in another realm" if twins else ""
            (place_of(record.account, top) / "pool").report(
                f"{record.pool} is also the pool of {owner}{cause}; give each a `pool` of their own"
            )


def _shared_private_storages(records: Collection[Record], top: Place) -> None:
    owners = {name: record.account for record in records for name in (record.private_storage, record.private_media)}
    for record in records:
        for storage in named_storages(record):
            if owners.get(storage, record.account) != record.account:
                place_of(record.account, top).report(
                    f"{storage} is the private storage of {owners[storage]}; name another"
                )


def _private_media(records: Iterable[Record], top: Place) -> None:
    having = [record for record in records if record.private_media]
    for record in having:
        if not names.STORAGE.matches(str(record.private_media)):
            (place_of(record.account, top) / MEDIA.key).report(
                f"the storage is named after the pool, and {record.private_media} is no storage id; give another `pool`"
            )
    if len(having) > MOST_PRIVATE_MEDIA:
        (place_of(having[-1].account, top) / MEDIA.key).report(
            f"{len(having)} accounts have one, and the most is {MOST_PRIVATE_MEDIA}, as each storage slows Proxmox's "
            "status daemon; give it only to those who build images"
        )


def _overlapping_ranges(records: Iterable[Record], top: Place) -> None:
    ranges = sorted((vmids[0], vmids[-1], record.account) for record in records if (vmids := record.pins.vmids))
    reach, holder = 0, ""
    for low, high, account in ranges:
        if low <= reach:
            (place_of(account, top) / "vmid-range").report(
                f"overlaps the range of {holder} from {low} to {min(high, reach)}; give each their own"
            )
        if high > reach:
            reach, holder = high, account


def _unclear_renames(records: Mapping[str, Record], top: Place) -> None:
    heirs: dict[str, str] = {}
    for account, record in records.items():
        if record.formerly is None:
            continue
        at = place_of(account, top) / FORMERLY
        if record.formerly in records:
            at.report(f"{record.formerly} is still listed in this policy; remove that entry or row")
        elif (heir := heirs.setdefault(record.formerly, account)) != account:
            at.report(f"{record.formerly} is also the former name of {heir}; keep one")
