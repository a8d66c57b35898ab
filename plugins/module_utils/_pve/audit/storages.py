# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Findings on the backstop: whether ZFS bounds what admission bounds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..._core.amounts import MIB, UNLIMITED
from ..._core.dimensions import DISK
from ..._core.meters import Meter
from ..._core.verdict import number
from ..._policy.model import Policy, Record
from .findings import PROVISION, Finding, Skipped, checked, some
from .view import View

# Published records do not say how much headroom was wanted. This is more than thick disks need on any usual raidz.
_LIKELY_HEADROOM_PERCENT = 110
_MOST_LISTED_APART = 10


def hard_caps(view: View) -> Iterator[Finding | Skipped]:
    """A ZFS storage's total is its dataset's quota, unless the ZFS pool has less room left than that."""
    cluster = view.cluster
    for record in view.records:
        name = record.private_storage
        soft = record.limits.of(Meter(DISK, name)) if name else UNLIMITED
        if name is None or soft is UNLIMITED:
            continue
        storage = cluster.storages.get(name)
        if storage is None or storage.type != "zfspool":
            state = f"is of type {storage.type}, which ZFS cannot cap. Replace it" if storage else "does not exist"
            mend = "" if storage else f". {PROVISION}"
            yield Finding("hard_cap_missing", record.user, f"{record.user}: the private storage {name} {state}{mend}")
            continue
        for node in cluster.nodes.values():
            if node.online and storage.on(node.name):
                yield from checked(f"the hard cap of {name}", _hard_cap(view, record, soft, node.name))


def _hard_cap(view: View, record: Record, soft: int, node: str) -> Iterator[Finding]:
    # One listing has every total, but it lags; so the node itself is asked before an alarm is raised.
    total = _listed_totals(view).get((record.pool, node))
    finding = _judged(view, record, soft, total, node) if total else None
    if not total or (finding and finding.code != "hard_cap_headroom"):
        finding = _judged(view, record, soft, view.cluster.space(record.pool, node).total, node)
    if finding:
        yield finding


def _listed_totals(view: View) -> dict[tuple[str, str], int]:
    def read() -> dict[tuple[str, str], int]:
        rows = view.cluster.client.rows("/cluster/resources", "storage", "node", type="storage")
        return {(row["storage"], row["node"]): int(row.get("maxdisk") or 0) for row in rows}

    return view.cluster.remember("storage totals", read)


def _judged(view: View, record: Record, soft: int, total: int, node: str) -> Finding | None:
    private = view.quotas.private_storage if isinstance(view.quotas, Policy) else None
    wanted = round(soft * (1 + private.headroom_percent / 100)) if private else soft
    if abs(total - wanted) <= MIB:
        return None
    facts = (
        f"{record.user}: storage {record.pool} on node {node} can hold {number(Meter(DISK), total)} GiB, "
        f"and the record gives {number(Meter(DISK), soft)}"
    ) + (f" plus {private.headroom_percent:g}% headroom" if private and private.headroom_percent else "")
    if total < wanted:
        code, mend = "hard_cap_differs", f"{PROVISION}; if that changes nothing, the ZFS pool is short of space"
    elif total > wanted * (1 + _LIKELY_HEADROOM_PERCENT / 100):
        code, mend = "hard_cap_missing", f"Its dataset has no ZFS quota, or one far too high. {PROVISION}"
    elif private:
        code, mend = "hard_cap_differs", PROVISION
    else:
        percent = f"{(total / soft - 1) * 100:.3g}"
        code, mend = "hard_cap_headroom", f"That is right if `headroom-percent` is {percent}; `policy_file` checks it"
    return Finding(code, record.user, f"{facts}. {mend}")


def shared_storages(view: View) -> Iterator[Finding]:
    users = defaultdict(list)
    for record in view.records:
        for storage in record.storages:
            if storage != record.private_storage:
                users[storage].append(record.user)
    for storage, names in users.items():
        words = (
            f"storage {storage} is shared with others and has no hard cap, so only admission bounds the disk there. "
            "For a backstop, give `private-disk-gib` instead"
        )
        if view.whole and len(names) > _MOST_LISTED_APART:
            yield Finding("shared_storage", None, f"{some(names)}: {words}")
        else:
            yield from (Finding("shared_storage", user, f"{user}: {words}") for user in names)
