# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Work that Proxmox hands to its HA stack.

The task of a request to start or migrate an HA guest ends at once. HA acts some time later, in a task of its own.
"""

from __future__ import annotations

from .client import path_of
from .cluster import Cluster
from .listings import guests_in, number

# HA drops a request that it cannot follow, and leaves no trace of that. It looks for new ones every 10 s.
PATIENCE = 600

_REQUESTS = ("hastart", "hamigrate")
_ANSWERS = ("hastop", "qmstart", "vzstart", "qmigrate", "vzmigrate")


def has_work_on(cluster: Cluster, vmid: int, since: int) -> bool:
    """Whether HA has yet to do what it was asked for this guest at `since` or later."""
    # Not `cluster.listed`: usage needs a list of guests from after every hold's tasks were read.
    guest = guests_in(cluster.client.rows("/cluster/resources", "type", type="vm")).get(vmid)
    if guest is None or guest.ha_state is None:
        return False
    if guest.ha_state in ("migrate", "relocate"):
        return True
    path = path_of("nodes", guest.node, "tasks")
    rows = cluster.client.rows(path, "type", "starttime", vmid=vmid, since=since, source="all")
    tasks = [task for task in rows if task["type"] in (*_REQUESTS, *_ANSWERS)]
    last = max(tasks, key=lambda task: (number(task, "starttime"), task["type"] in _REQUESTS), default=None)
    if last is None or not last.get("endtime"):
        return last is not None
    if last["type"] == "hastart" and guest.started_by_ha:  # and so it counts as running
        return False
    asked = last["type"] in _REQUESTS and last.get("status") == "OK"
    return asked and cluster.now < number(last, "starttime") + PATIENCE
