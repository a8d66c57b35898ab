# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit private storages: whether each has the hard cap that its record gives, and how full a Ceph pool is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..._core.amounts import MIB, UNLIMITED
from ..._core.dimensions import DISK
from ..._core.errors import QuotaError
from ..._core.findings import Finding
from ..._core.meters import Meter
from ..._policy.boosts import highest
from ..._policy.model import Record
from ..api.ceph import full_pools, noted_quotas
from ..api.cluster import Cluster, InactiveStorageError
from ..api.observation import once
from ..api.private_storage import hard_cap, system_of
from .findings import PROVISION, Skipped, checked, in_gib, of_account, shared
from .view import View

# The API does not show a dataset's quota. A total this many times the wanted one is as good as none.
_FAR_TOO_HIGH = 2
# With the default headroom, disks on Ceph that are written to their last byte come to 80%.
_NEARLY_FULL = 0.85
_RAISE = "raise `private-disk-gib`, or `headroom-percent` under `private-storage`, and run the provision playbook"


class ListedSpace(NamedTuple):
    used: int
    total: int


@once
def listed_space(cluster: Cluster) -> dict[tuple[str, str], ListedSpace]:
    """Read how full each (storage, node) is, from the cluster's listing, which lags. An inactive storage has zeros."""
    rows = cluster.client.rows("/cluster/resources", "storage", "node", type="storage")
    return {
        (row["storage"], row["node"]): ListedSpace(int(row.get("disk") or 0), int(row.get("maxdisk") or 0))
        for row in rows
    }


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
        words = f"the private storage {record.pool} {fault}"
        yield of_account("hard_cap_missing", record.account, words, cause=f"the private storage {fault}")


def hard_caps(view: View) -> Iterator[Finding | Skipped]:
    for record, soft in _with_private_limit(view):
        storage = view.cluster.storages.get(record.pool)
        if storage is None or storage.backing is None or (system := system_of(storage.type)) is None:
            continue
        what, nodes = f"the hard cap of {record.pool}", view.cluster.online_with(record.pool)
        for node in nodes[:1] if system.shared else nodes:
            check = _check_dataset if system.shows_cap else _check_ceph_pool
            yield from checked(what, _if_active(check(view.cluster, record, node, soft), record, node, system.noun))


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
    for record in view.unboosted.readable(each.account for each in view.records):
        meter = Meter(DISK, record.pool)
        if record.private_storage and (limit := record.limits.of(meter)) is not UNLIMITED:
            yield record, limit + (highest(record, meter, view.cluster.today) if record.boosts else 0)


def _if_active(findings: Iterator[Finding], record: Record, node: str, noun: str) -> Iterator[Finding]:
    try:
        yield from findings
    except InactiveStorageError:
        fault = f"is not active on node {node}, where its {noun} is missing or cannot be reached. {PROVISION}"
        words = f"storage {record.pool} {fault}"
        yield of_account("hard_cap_missing", record.account, words, node, f"the private storage {fault}")


def _check_dataset(cluster: Cluster, record: Record, node: str, soft: int) -> Iterator[Finding]:
    """Check a dataset's quota. That is the storage's total size, unless the ZFS pool has less room left."""
    headroom = record.headroom_percent
    wanted = hard_cap(soft, headroom)
    listed = listed_space(cluster).get((record.pool, node))  # for all storages at once, but it lags
    total = listed.total if listed and abs(listed.total - wanted) <= MIB else cluster.space(record.pool, node).total
    if abs(total - wanted) <= MIB:
        return
    if total > wanted * _FAR_TOO_HIGH:
        code, fix = "hard_cap_missing", f"Its dataset has no ZFS quota, or one far too high. {PROVISION}"
    elif total > wanted:
        code, fix = "hard_cap_differs", PROVISION
    else:
        code, fix = "hard_cap_differs", f"{PROVISION}; if that changes nothing, the ZFS pool is short of space"
    given = in_gib(soft) + (f" plus {headroom:g}% headroom" if headroom else "")
    words = f"storage {record.pool} on node {node} can hold {in_gib(total)} GiB, and the record gives {given}. {fix}"
    cause = f"the hard cap of the private storage on node {node} is not what the record gives. {fix}"
    yield of_account(code, record.account, words, node, cause)


def _check_ceph_pool(cluster: Cluster, record: Record, node: str, soft: int) -> Iterator[Finding]:
    """Check that a Ceph pool has its quota, and how near it is to hanging its guests."""
    account = record.account
    pool, wanted = str(cluster.storage(record.pool).backing), hard_cap(soft, record.headroom_percent)
    stored = _stored(cluster, record.pool, node)
    try:
        quota, full = noted_quotas(cluster, node).get(pool, 0), pool in full_pools(cluster)
    except QuotaError:  # The check is reported as skipped, but a pool that fills must not go unseen for that.
        yield from _filling_up(account, pool, stored, wanted, full=stored >= wanted)
        raise
    # Ceph would have stopped the writes if the quota that was last set were still there.
    if not full and (not quota or stored > quota):
        fault = f"has no quota, so nothing caps what is written to it. {PROVISION}"
        words = f"the Ceph pool {pool}, with {in_gib(stored)} GiB stored, {fault}"
        yield of_account("hard_cap_missing", account, words, cause=f"the private Ceph pool {fault}")
        return
    yield from _filling_up(account, pool, stored, quota or wanted, full=full)
    if quota and abs(quota - wanted) > MIB:
        given = f"{in_gib(soft)} plus {record.headroom_percent:g}% headroom"
        words = f"the Ceph pool {pool} has a quota of {in_gib(quota)} GiB, and the record gives {given}. {PROVISION}"
        cause = f"the quota of the private Ceph pool is not what the record gives. {PROVISION}"
        yield of_account("hard_cap_differs", account, words, cause=cause)


def _stored(cluster: Cluster, storage: str, node: str) -> int:
    if (listed := listed_space(cluster).get((storage, node))) and listed.total:
        return listed.used
    space = cluster.space(storage, node)
    return space.total - space.free


def _filling_up(account: str, pool: str, stored: int, quota: int, *, full: bool) -> Iterator[Finding]:
    figures = f"{in_gib(stored)} of {in_gib(quota)} GiB are stored"
    if full:
        words = (
            f"the Ceph pool {pool} is full: {figures}. Its guests hang, and no disk or snapshot can be "
            f"deleted. To free it, {_RAISE}: the quota must get above what is stored. Then delete or trim data"
        )
        yield of_account("hard_cap_full", account, words)
    elif stored >= quota * _NEARLY_FULL:
        words = (
            f"the Ceph pool {pool} is nearly full: {figures}. When it is full its guests hang, and nothing "
            f"can be deleted. Remove snapshots or trim disks now. Or {_RAISE}"
        )
        yield of_account("hard_cap_near", account, words)
