# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit private storages: whether each has a hard cap that matches its record's limit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..._core.amounts import MIB, UNLIMITED
from ..._core.dimensions import DISK
from ..._core.findings import Finding
from ..._core.meters import Meter
from ..._core.verdict import number
from ..._policy.model import Record
from ..api.cluster import InactiveStorageError
from .findings import PROVISION, Skipped, checked, finding, shared
from .view import View
from .volumes import fills

# The API does not show a dataset's quota. A total this many times the wanted one is as good as none.
_FAR_TOO_HIGH = 2
_ZFS = "zfspool"


class Cap(NamedTuple):
    """A private storage on one node, in bytes."""

    record: Record
    node: str
    soft: int
    listed: int  # its total by the cluster's listing, which lags; 0 when that has none


def missing_storages(view: View) -> Iterator[Finding]:
    for record, _soft in _with_private_limit(view):
        storage = view.cluster.storages.get(record.pool)
        if storage is None:
            fault = f"does not exist. {PROVISION}"
        elif storage.type != _ZFS:
            fault = f"is of type {storage.type}, which ZFS cannot cap. Replace it with one under `private-storage`"
        else:
            continue
        yield finding(
            "hard_cap_missing",
            record.account,
            f"{record.account}: the private storage {record.pool} {fault}",
            cause=f"the private storage {fault}",
        )


def hard_caps(view: View) -> Iterator[Finding | Skipped]:
    """A ZFS storage's total is its dataset's quota, unless the ZFS pool has less room left than that."""
    for cap in _caps(view):
        yield from checked(f"the hard cap of {cap.record.pool}", _hard_cap(view, cap))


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
    for record in view.records:
        if record.private_storage and (soft := record.limits.of(Meter(DISK, record.pool))) is not UNLIMITED:
            yield record, soft


def _caps(view: View) -> Iterator[Cap]:
    cluster = view.cluster
    if not (limited := list(_with_private_limit(view))):
        return
    totals = {place: fill.total for place, fill in fills(cluster).items()}
    for record, soft in limited:
        storage = cluster.storages.get(record.pool)
        for node in cluster.nodes.values():
            if storage and storage.type == _ZFS and node.online and storage.on(node.name):
                yield Cap(record, node.name, soft, totals.get((record.pool, node.name), 0))


def _hard_cap(view: View, cap: Cap) -> Iterator[Finding]:
    record, headroom = cap.record, cap.record.headroom_percent
    wanted = cap.soft * (1 + headroom / 100)
    try:
        total = cap.listed if abs(cap.listed - wanted) <= MIB else view.cluster.space(record.pool, cap.node).total
    except InactiveStorageError:
        fault = f"storage {record.pool} is not active on node {cap.node}, where its dataset or ZFS pool is missing"
        cause = f"the private storage is not active on node {cap.node}, where its dataset or ZFS pool is missing"
        message = f"{record.account}: {fault}. {PROVISION}"
        yield finding("hard_cap_missing", record.account, message, cap.node, f"{cause}. {PROVISION}")
        return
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
        f"{record.account}: storage {record.pool} on node {cap.node} can hold {number(Meter(DISK), total)} GiB, and "
        f"the record gives {number(Meter(DISK), cap.soft)}"
        f"{f' plus {headroom:g}% headroom' if headroom else ''}. {fix}",
        about=cap.node,
        cause=f"the hard cap of the private storage on node {cap.node} is not what the record gives. {fix}",
    )
