# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which guests run, as their nodes say now. The cluster's own list lags by 10 s."""

from __future__ import annotations

from functools import partial

from .client import ApiError, path_of
from .cluster import Cluster
from .guests import LXC, QEMU, Guest
from .listings import Listed, number
from .observation import once


def runs(cluster: Cluster, guest: Guest) -> bool:
    """Whether a guest runs. One that HA is about to start counts as running."""
    listed = cluster.listed[guest.vmid]._replace(node=guest.node)
    if guest.type == QEMU and guest.current.get("lock") == "backup":
        # A stopped VM's backup has a process that shows as running. A start lets that run, and it then stays.
        return listed.started_by_ha or _state(cluster, listed) not in ("stopped", "prelaunch")
    running = _running_of_type(cluster, guest.node, guest.type)
    return listed.started_by_ha or (_runs(cluster, listed) if running is None else guest.vmid in running)


def running_on(cluster: Cluster, node: str) -> frozenset[int]:
    """Every guest there that `runs`."""
    here = [guest for guest in cluster.listed.values() if guest.node == node]
    found = {guest.vmid for guest in here if guest.started_by_ha}
    for kind in (QEMU, LXC):
        if (running := _running_of_type(cluster, node, kind)) is None:
            guests = [guest for guest in here if guest.type == kind]
            cluster.prefetch([partial(_runs, cluster, guest) for guest in guests])
            running = frozenset(guest.vmid for guest in guests if _runs(cluster, guest))
        found |= running
    return frozenset(found)


@once
def _running_of_type(cluster: Cluster, node: str, kind: str) -> frozenset[int] | None:
    """The running VMs or containers of a node. None if it cannot list them, as while a guest is being destroyed."""
    cluster.online(node, ", so it is not known what runs there")
    try:
        rows = cluster.client.rows(path_of("nodes", node, kind), "vmid", "status")
    except ApiError as error:
        if error.status == 500:
            return None
        raise
    return frozenset(number(row, "vmid") for row in rows if row["status"] != "stopped")


def _runs(cluster: Cluster, guest: Listed) -> bool:
    return _state(cluster, guest) != "stopped"


@once
def _state(cluster: Cluster, guest: Listed) -> str:
    path = path_of("nodes", guest.node, guest.type, guest.vmid, "status", "current")
    try:
        row = cluster.client.row(path, "status")
        return str(row.get("qmpstatus") or row["status"])
    except ApiError as error:
        if error.missing:
            return "stopped"
        raise
