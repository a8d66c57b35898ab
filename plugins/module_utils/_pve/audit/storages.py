# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit private storages: whether each has a hard cap that matches its record's limit."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.amounts import MIB, UNLIMITED
from ..._core.dimensions import DISK
from ..._core.findings import Finding
from ..._core.meters import Meter
from ..._core.verdict import number
from ..._policy.boosts import highest
from ..._policy.model import Record
from ..api.cluster import InactiveStorageError
from ..api.private_storage import hard_cap, system_of
from .ceph_pools import ceph_pool
from .findings import PROVISION, Skipped, checked, finding, shared
from .view import View
from .volumes import fills

# The API does not show a dataset's quota. A total this many times the wanted one is as good as none.
_FAR_TOO_HIGH = 2


def missing_storages(view: View) -> Iterator[Finding]:
    for record, _soft in _with_private_limit(view):
        storage = view.cluster.storages.get(record.pool)
        if storage is None:
            fault = f"does not exist. {PROVISION}"
        elif storage.backing is None:
            fault = (
                f"is of type {storage.type}, and on no dataset or Ceph pool of its own in this cluster, so nothing "
                "caps it. Replace it with one under `private-storage`"
            )
        else:
            continue
        yield finding(
            "hard_cap_missing",
            record.account,
            f"{record.account}: the private storage {record.pool} {fault}",
            cause=f"the private storage {fault}",
        )


def hard_caps(view: View) -> Iterator[Finding | Skipped]:
    for record, soft in _with_private_limit(view):
        storage = view.cluster.storages.get(record.pool)
        if storage is None or storage.backing is None or (system := system_of(storage.type)) is None:
            continue
        what, nodes = f"the hard cap of {record.pool}", view.cluster.online_with(record.pool)
        for node in nodes[:1] if system.shared else nodes:
            check = _check_dataset if system.shows_cap else ceph_pool
            yield from checked(what, _if_active(check(view, record, node, soft), record, node, system.noun))


def shared_storages(view: View) -> Iterator[Finding]:
    for record in view.records:
        for name in record.storages:
            if name != record.private_storage:
                words = (
                    f"storage {name} has no hard cap for each user, so only admission bounds their disk there. "
                    "For a backstop, give `private-disk-gib` instead"
                )
                yield shared("shared_storage", record.account, words, name)


def _with_private_limit(view: View) -> Iterator[tuple[Record, int]]:
    """Pair each record that has a private storage with the limit that its hard cap follows, future boosts included."""
    for record in view.records:
        meter = Meter(DISK, record.pool)
        if record.private_storage and (soft := record.limits.of(meter)) is not UNLIMITED:
            plain = view.unboosted.record(record.account) or record
            if record.boosts and (base := plain.limits.of(meter)) is not UNLIMITED:
                soft = base + highest(plain, meter, view.cluster.today)
            yield record, soft


def _if_active(findings: Iterator[Finding], record: Record, node: str, noun: str) -> Iterator[Finding]:
    try:
        yield from findings
    except InactiveStorageError:
        fault = f"is not active on node {node}, where its {noun} is missing or cannot be reached. {PROVISION}"
        message = f"{record.account}: storage {record.pool} {fault}"
        yield finding("hard_cap_missing", record.account, message, node, f"the private storage {fault}")


def _check_dataset(view: View, record: Record, node: str, soft: int) -> Iterator[Finding]:
    """Check a dataset's quota. That is the storage's total size, unless the ZFS pool has less room left."""
    headroom = record.headroom_percent
    wanted = hard_cap(soft, headroom)
    listed = fills(view.cluster).get((record.pool, node))  # for all storages at once, but it lags
    total = (
        listed.total if listed and abs(listed.total - wanted) <= MIB else view.cluster.space(record.pool, node).total
    )
    if abs(total - wanted) <= MIB:
        return
    if total > wanted * _FAR_TOO_HIGH:
        code, fix = "hard_cap_missing", f"Its dataset has no ZFS quota, or one far too high. {PROVISION}"
    elif total > wanted:
        code, fix = "hard_cap_differs", PROVISION
    else:
        code, fix = "hard_cap_differs", f"{PROVISION}; if that changes nothing, the ZFS pool is short of space"
    yield finding(
        code,
        record.account,
        f"{record.account}: storage {record.pool} on node {node} can hold {number(Meter(DISK), total)} GiB, and "
        f"the record gives {number(Meter(DISK), soft)}"
        f"{f' plus {headroom:g}% headroom' if headroom else ''}. {fix}",
        about=node,
        cause=f"the hard cap of the private storage on node {node} is not what the record gives. {fix}",
    )
