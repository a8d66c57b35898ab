# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit a private Ceph pool: whether it has its quota, and how near it is to hanging its guests."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.amounts import MIB
from ..._core.dimensions import DISK
from ..._core.errors import QuotaError
from ..._core.findings import Finding
from ..._core.meters import Meter
from ..._core.verdict import number
from ..._policy.model import Record
from ..api.ceph import full_pools, noted_quotas
from ..api.private_storage import hard_cap
from .findings import PROVISION, finding
from .view import View
from .volumes import fills

# With the default headroom, disks that are written to their last byte come to 80%.
_NEARLY_FULL = 0.85
_RAISE = "raise `private-disk-gib`, or `headroom-percent` under `private-storage`, and run the provision playbook"


def ceph_pool(view: View, record: Record, node: str, soft: int) -> Iterator[Finding]:
    cluster, account = view.cluster, record.account
    pool, wanted = str(cluster.storage(record.pool).backing), hard_cap(soft, record.headroom_percent)
    stored = _stored(view, record.pool, node)
    try:
        quota, full = noted_quotas(cluster, node).get(pool, 0), pool in full_pools(cluster)
    except QuotaError:  # The check is reported as skipped, but a pool that fills must not go unseen for that.
        yield from _fill(account, pool, stored, wanted, full=stored >= wanted)
        raise
    # Ceph would have stopped the writes if the quota that was last set were still there.
    if not full and (not quota or stored > quota):
        fault = f"has no quota, so nothing caps what is written to it. {PROVISION}"
        message = f"{account}: the Ceph pool {pool}, with {_gib(stored)} GiB stored, {fault}"
        yield finding("hard_cap_missing", account, message, cause=f"the private Ceph pool {fault}")
        return
    yield from _fill(account, pool, stored, quota or wanted, full=full)
    if quota and abs(quota - wanted) > MIB:
        yield finding(
            "hard_cap_differs",
            account,
            f"{account}: the Ceph pool {pool} has a quota of {_gib(quota)} GiB, and the record gives {_gib(soft)} plus "
            f"{record.headroom_percent:g}% headroom. {PROVISION}",
            cause=f"the quota of the private Ceph pool is not what the record gives. {PROVISION}",
        )


def _stored(view: View, storage: str, node: str) -> int:
    if (listed := fills(view.cluster).get((storage, node))) and listed.total:
        return listed.used
    space = view.cluster.space(storage, node)
    return space.total - space.free


def _fill(account: str, pool: str, stored: int, quota: int, *, full: bool) -> Iterator[Finding]:
    figures = f"{_gib(stored)} of {_gib(quota)} GiB are stored"
    if full:
        yield finding(
            "hard_cap_full",
            account,
            f"{account}: the Ceph pool {pool} is full: {figures}. Its guests hang, and no disk or snapshot can be "
            f"deleted. To free it, {_RAISE}: the quota must get above what is stored. Then delete or trim data",
        )
    elif stored >= quota * _NEARLY_FULL:
        yield finding(
            "hard_cap_near",
            account,
            f"{account}: the Ceph pool {pool} is nearly full: {figures}. When it is full its guests hang, and nothing "
            f"can be deleted. Remove snapshots or trim disks now. Or {_RAISE}",
        )


def _gib(size: int) -> str:
    return number(Meter(DISK), size)
