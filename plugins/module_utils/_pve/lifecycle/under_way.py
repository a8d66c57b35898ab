# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Wait for the work that may still give an account a guest, or start one. A guest joins its pool only at the end."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._policy.model import Record
from ..access.directory import directory_of
from ..admission.rounds import read_holds
from ..api.cluster import Cluster
from ..api.formats import token_user
from ..api.listings import text

PATIENCE_SECONDS = 300
_POLL_SECONDS = 2
_TASKS = {f"{kind}{action}" for kind in ("qm", "vz") for action in ("create", "clone", "restore", "start", "resume")}


def wait_for_new_guests(cluster: Cluster, records: Collection[Record]) -> tuple[Cluster, list[str]]:
    """Wait, once access has ended. Returns a later observation, and a line for whatever is still under way."""
    groups = directory_of(cluster).snapshot.groups
    people = {record.account: record.people(groups.get) for record in records}
    for _ in range(0, PATIENCE_SECONDS, _POLL_SECONDS):
        now = Cluster(cluster.client, cluster.permissions)
        if not (work := sorted(_under_way(now, records, people))):
            break
        cluster.client.sleep(_POLL_SECONDS)
    return Cluster(cluster.client, cluster.permissions), work


def _under_way(cluster: Cluster, records: Collection[Record], people: dict[str, set[str]]) -> Iterator[str]:
    """List the work in progress. Holds show what was admitted, and tasks what people began past the gateway."""
    holds = read_holds(cluster)
    tasks = [task for node in cluster.online_nodes for task in cluster.tasks(node) if task["type"] in _TASKS]
    for record in records:
        members, arriving = cluster.members(record.pool), holds.creating(record.account)
        yield from (f"{record.account}, guest {vmid}: it is still being created" for vmid in arriving - {*members})
        for task in tasks:
            vmid, user = text(task, "id"), token_user(text(task, "user")) or text(task, "user")
            if user in people[record.account] or vmid in map(str, members):
                yield f"{record.account}, guest {vmid}: the task {task['type']} of {user} still runs"
