# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether Proxmox is still at work on a hold's guests. What cannot be read never counts as ended."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from ..api import ha
from ..api.client import ApiError, path_of
from ..api.cluster import Cluster
from ..api.formats import task_node
from ..api.listings import nodes_in
from ..api.observation import once
from ..api.optional_reads import read_in_time
from ..store.holds import Hold

CLOCK_MARGIN = 30  # the nodes' clocks may differ by this many seconds


class Activity(NamedTuple):
    running: bool = False
    unreachable_node: str | None = None  # it cannot be asked, and so may have a task


def activity_on(cluster: Cluster, hold: Hold, vmids: Collection[int] | None = None) -> Activity:
    """Look for tasks on the hold's guests, or on these. A guest's `lock` is no proof: it can outlive its task."""
    wanted = set(hold.vmids if vmids is None else vmids)
    unreachable = None
    for node in hold.nodes if wanted or hold.jobs else ():
        if node in offline_nodes(cluster):  # a request to it can take 48 s to fail
            unreachable = node
            continue
        try:
            # A job that is older than the hold, such as the nightly backup, cannot be the one that it is for.
            job = hold.jobs and cluster.runs_job(node, begun_since=hold.created - CLOCK_MARGIN)
            if job or wanted & cluster.busy(node):
                return Activity(running=True)
        except ApiError as error:
            if not _has_left_the_cluster(error):
                unreachable = node
    try:
        if any(ha.has_work_on(cluster, vmid, hold.created) for vmid in hold.ha if vmid in wanted):
            return Activity(running=True)
    except ApiError:
        if not unreachable:
            raise
    return Activity(unreachable_node=unreachable)


def silent_node(cluster: Cluster, nodes: Collection[str]) -> str | None:
    """The first of these that is online and does not list its tasks in time. For readers whom others wait for."""
    return next((node for node in nodes if node not in offline_nodes(cluster) and not _answers(cluster, node)), None)


@once
def _answers(cluster: Cluster, node: str) -> bool:
    return bool(read_in_time({("tasks", node): partial(cluster.prefetch, [partial(cluster.tasks, node)])}))


def _has_left_the_cluster(error: ApiError) -> bool:
    return "hostname lookup" in error.reason


@once
def offline_nodes(cluster: Cluster) -> frozenset[str]:
    """List them, not from `cluster.nodes`: usage needs a list of guests from after every hold's tasks were read."""
    nodes = nodes_in(cluster.client.rows("/cluster/resources", "type", type="node"))
    return frozenset(name for name, node in nodes.items() if not node.online)


def has_run(cluster: Cluster, hold: Hold) -> bool:
    """Whether Proxmox got the request for each of the hold's guests. Ask only when no task is running."""

    def for_guest(vmid: int) -> bool:
        copies = len(hold.vmids) > len(hold.charged) and str(vmid) in hold.claim.created
        if copies and vmid in cluster.listed:  # a clone's task is filed under its source
            return cluster.listed[vmid].lock is None
        return any(
            cluster.client.rows(path_of("nodes", node, "tasks"), "endtime", vmid=vmid, since=hold.created, limit=1)
            for node in hold.nodes
        )

    return bool(hold.charged) and all(map(for_guest, hold.charged))


def task_has_ended(cluster: Cluster, upid: str) -> bool:
    """Raises an error if its node cannot say."""
    try:
        return not cluster.runs_task(task_node(upid), upid)
    except ApiError as error:
        if _has_left_the_cluster(error):
            return True
        raise


@once
def failed_tasks(cluster: Cluster, node: str, since: int) -> frozenset[str]:
    rows = cluster.client.rows(
        path_of("nodes", node, "tasks"), "upid", source="all", errors=1, since=since, limit=10_000
    )
    return frozenset(row["upid"] for row in rows)
