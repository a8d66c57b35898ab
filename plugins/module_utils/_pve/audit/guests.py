# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit guests: unbounded resources, wrong disk sizes and stale locks."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.amounts import MIB
from ..._core.findings import Finding
from ..admission.rules import bounded_by
from ..api.guests import LXC
from ..api.listings import Listed
from .findings import Skipped, checked, finding, in_gib, of_account
from .view import View

# Storages round a volume up, LVM the furthest: an EFI disk of 528K takes a whole extent.
_ROUNDING = 4 * MIB


def tool(kind: str) -> str:
    """Name the command that manages a guest of this type."""
    return "pct" if kind == LXC else "qm"


def unbounded(view: View) -> Iterator[Finding]:
    for status, vmid, allocation in view.allocations():
        limits = [status.limits, *(group.limits for group in view.groups_of.get(status.name, ()))]
        for meter, what, fix in allocation.unbounded():
            if bounded_by(limits, meter, allocation.node):
                words = f"in guest {vmid}, {what}, so it is charged the most that it could take: {fix}"
                yield of_account("unbounded_guest", status.name, words, f"{vmid} {meter.name}")


def size_mismatches(view: View) -> Iterator[Finding]:
    for status, vmid, allocation in view.allocations():
        for drive in allocation.drives:
            claimed, real = drive.claimed_size, allocation.volumes.get(drive.volume) if drive.volume else None
            if claimed is not None and real is not None and abs(real - claimed) > _ROUNDING:
                words = (
                    f"{drive.slot} of guest {vmid} says size={drive.options['size']}, but "
                    f"{drive.volume} has {in_gib(real)} GiB, and that is what counts. "
                    f"Run `{tool(allocation.kind)} rescan --vmid {vmid}` on node {allocation.node}"
                )
                yield of_account("size_mismatch", status.name, words, drive.volume)


def stale_locks(view: View) -> Iterator[Finding | Skipped]:
    for guest in view.guests:
        if guest.lock not in (None, "suspended"):  # a hibernated guest keeps its lock
            yield from checked(f"the locks on node {guest.node}", _stale_lock(view, guest))


def _stale_lock(view: View, guest: Listed) -> Iterator[Finding]:
    cluster = view.cluster
    cluster.online(guest.node)
    if guest.vmid in cluster.busy(guest.node) or (guest.lock == "backup" and cluster.runs_job(guest.node)):
        return
    # A clone's task names only its source, which may be on any node.
    if guest.lock in ("clone", "create") and any(map(cluster.cloning, cluster.online_nodes)):
        return
    now = view.later.listed.get(guest.vmid)
    if now and now.lock == guest.lock:
        yield finding(
            "stale_lock",
            view.owner_of(guest.vmid),
            f"Guest {guest.vmid} is locked ({guest.lock}), and no task is working on it. "
            f"Run `{tool(guest.type)} unlock {guest.vmid}` on node {guest.node}. Remove it if it is half made",
            about=guest.vmid,
        )
