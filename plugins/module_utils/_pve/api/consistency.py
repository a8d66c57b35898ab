# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading the cluster-wide listings from a node that has quorum and is up to date.

Each node answers them from its own copy of the configuration, which can lag. After a fail-over, or behind a balancer,
any node may answer any request, and no reply says which one did. So each listing must prove its age by its content.
Configs, tasks and storages need no such proof, as Proxmox asks the node that has them.
"""

from __future__ import annotations

from http import HTTPStatus
from typing import NamedTuple

from ..._core.errors import QuotaError
from .client import BACKOFF_SECONDS, ApiError, Client, Row
from .listings import nodes_in, text

STATUS = "/cluster/status"
# The pause before each attempt, while a node catches up.
CATCH_UP_SECONDS = (0, 0, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 2)


class NoQuorumError(QuotaError):
    def __init__(self) -> None:
        super().__init__(
            "The Proxmox node that answered has no quorum, so what it says about the cluster may be out of date. "
            "Try again when it has rejoined the cluster, or use a node that has quorum"
        )


class Listings(NamedTuple):
    comments: dict[str, str]
    resources: list[Row]


def has_quorum(status: list[Row]) -> bool:
    """Read `STATUS`. A node that is in no cluster has no row for one."""
    return all(row.get("quorate") for row in status if row.get("type") == "cluster")


def require_quorum(client: Client) -> None:
    """Fail unless the node that answers has quorum."""
    if (status := _read_status(client)) is None:
        read_resources(client)
    elif not has_quorum(status):
        raise NoQuorumError


def read_comments(client: Client) -> dict[str, str]:
    return {text(row, "poolid"): text(row, "comment") for row in client.rows("/pools", "poolid")}


def read_resources(client: Client) -> list[Row]:
    """List guests, nodes and pools. Fail if that comes from a node without quorum, even when asked again."""
    for pause in (0, *BACKOFF_SECONDS):
        _pause(client, pause)
        rows = client.rows("/cluster/resources", "type")
        if _from_node_with_quorum(client, rows):
            return rows
    raise NoQuorumError


def read_after(client: Client, poolid: str) -> Listings:
    """Read comments and resources that have every write up to the creation of this pool.

    All nodes apply writes in one order, so a reply that lists the pool has all earlier ones. A sibling of the pool,
    such as another hold, may have been deleted since. If the resources still list one, they may lack what was written
    before it went, so its comment must be there too. If the pool itself is gone, the comments lack it.
    """
    parent = poolid.rpartition("/")[0] + "/"
    comments: dict[str, str] = {}
    for pause in CATCH_UP_SECONDS:
        _pause(client, pause)
        if poolid not in comments and poolid not in (comments := read_comments(client)):
            continue
        resources = read_resources(client)
        listed = {name for row in resources if row["type"] == "pool" and (name := text(row, "pool")).startswith(parent)}
        if poolid not in listed:
            continue
        if unknown := listed - comments.keys():  # most often they were made between the two reads
            comments |= {name: comment for name, comment in read_comments(client).items() if name in unknown}
        if listed <= comments.keys():
            return Listings(comments, resources)
    if poolid not in (comments := read_comments(client)):
        return Listings(comments, read_resources(client))
    raise QuotaError(
        f"A Proxmox node that answered is more than {sum(CATCH_UP_SECONDS):.0f} s behind the rest of the cluster. "
        "Try again, and check Corosync and pve-cluster on each node"
    )


def _from_node_with_quorum(client: Client, resources: list[Row]) -> bool:
    """Judge a listing by the nodes that it has offline. Another node may answer `STATUS`, so the two must agree."""
    nodes = nodes_in(resources)
    offline = {name for name, node in nodes.items() if not node.online}
    if not offline:
        return True
    if (status := _read_status(client)) is None:
        return 2 * len(offline) < len(nodes)  # take each node to have one vote
    return has_quorum(status) and not any(row.get("online") for row in status if row.get("name") in offline)


def _read_status(client: Client) -> list[Row] | None:
    """Read `STATUS`. None for a caller without Sys.Audit on /."""
    try:
        return client.rows(STATUS, "type")
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return None


def _pause(client: Client, seconds: float) -> None:
    if seconds:
        client.sleep(seconds)
