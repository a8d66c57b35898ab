# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which guests run, as their nodes say now. The cluster's own list lags by 10 s."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from . import formats
from .client import ApiError, Row, path_of, unless_missing
from .cluster import Cluster
from .guests import LXC, QEMU, Guest
from .listings import Listed, guest_path, number, text
from .observation import once

_LISTING_TRIES = 3


class RunningSize(NamedTuple):
    """What a running guest takes: a VM's `vcpus` if it has them, and no pending change."""

    cpus: int
    memory: int


def runs(cluster: Cluster, guest: Guest) -> bool:
    """Whether a guest runs. One that HA is about to start counts as running."""
    listed = cluster.listed[guest.vmid]._replace(node=guest.node)
    if guest.type == QEMU and guest.current.get("lock") == "backup":
        # A stopped VM's backup has a process that shows as running. A start lets that run, and it then stays.
        started = _is_started(cluster, listed)
        return listed.started_by_ha or started
    row = _status(cluster, listed)
    return listed.started_by_ha or bool(row and row["status"] != "stopped")


def is_starting(cluster: Cluster, vmid: int) -> bool:
    """Whether a guest that `runs` found stopped has been started all the same. A start may have no hold to say so."""
    if (listed := cluster.listed.get(vmid)) is None:
        return False
    if cluster.task_on(listed.node, vmid, ("qmstart", "vzstart")):
        return True
    return _is_started(cluster, listed)  # its task may have ended since the node's listing was read


def _is_started(cluster: Cluster, guest: Listed) -> bool:
    row = _own_status(cluster, guest)
    return bool(row and row.get("qmpstatus", row["status"]) not in ("stopped", "prelaunch"))


def is_stopped(cluster: Cluster, guest: Listed) -> bool:
    """Whether its node says that a guest is stopped. One that has left the node may run on another."""
    row = _status(cluster, guest)
    return not guest.started_by_ha and bool(row and row["status"] == "stopped")


def uptime(cluster: Cluster, guest: Listed) -> int | None:
    """For how many seconds it has run, paused or not. None if it does not."""
    row = _status(cluster, guest)
    return number(row, "uptime", 0) if row and row["status"] != "stopped" else None


def lock_of(cluster: Cluster, guest: Listed) -> str | None:
    return text(_status(cluster, guest) or {}, "lock") or None


def running_on(cluster: Cluster, node: str) -> frozenset[int]:
    """Every guest there that `runs`."""
    return frozenset(_running_rows(cluster, node))


def sizes_on(cluster: Cluster, node: str) -> dict[int, RunningSize]:
    """Measure every guest there that `runs`. A container's `cpulimit` can be a fraction, which is rounded up."""
    return {
        vmid: RunningSize(formats.scaled(str(row.get("cpus")), 1, f"The CPUs of guest {vmid}"), number(row, "maxmem"))
        for vmid, row in _running_rows(cluster, node).items()
    }


def _running_rows(cluster: Cluster, node: str) -> dict[int, Row]:
    here = {vmid: guest for vmid, guest in cluster.listed.items() if guest.node == node}
    rows: dict[int, Row] = {}
    for kind in (QEMU, LXC):
        if (listing := _listing(cluster, node, kind)) is None:
            guests = [guest for guest in here.values() if guest.type == kind]
            cluster.prefetch([partial(_own_status, cluster, guest) for guest in guests])
            listing = {guest.vmid: row for guest in guests if (row := _own_status(cluster, guest))}
        rows |= listing
    starting = {vmid for vmid, guest in here.items() if guest.started_by_ha}
    return {vmid: row for vmid, row in rows.items() if row["status"] != "stopped" or vmid in starting}


def _status(cluster: Cluster, guest: Listed) -> Row | None:
    listing = _listing(cluster, guest.node, guest.type)
    return _own_status(cluster, guest) if listing is None else listing.get(guest.vmid)


@once
def _listing(cluster: Cluster, node: str, kind: str) -> Mapping[int, Row] | None:
    """List a node's VMs or containers. None if that fails time and again, as it does while one is destroyed."""
    cluster.online(node, ", so it is not known what runs there")
    for _try in range(_LISTING_TRIES):
        try:
            rows = cluster.client.rows(path_of("nodes", node, kind), "vmid", "status")
            return {number(row, "vmid"): row for row in rows}
        except ApiError as error:
            if error.status != 500:
                raise
    return None


@once
def _own_status(cluster: Cluster, guest: Listed) -> Row | None:
    """Read one guest's status. None if the guest is no longer there."""
    with unless_missing():
        return cluster.client.row(guest_path(guest, "status", "current"), "status")
    return None
