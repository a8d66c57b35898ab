# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The ways in which a valid policy can still contradict the cluster. All are found before anything is written."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Iterator

from ..._policy import comments
from ..._policy.conflicts import report_conflicts
from ..._policy.model import DamagedRecordError, Record
from ..._policy.places import Place
from ..._policy.published import Published
from ..access.snapshot import Snapshot
from .intent import Intent
from .storages import dataset_order, private_datasets


def newer_formats(snapshot: Snapshot, pools: Iterable[str]) -> Iterator[str]:
    for pool in sorted(pools):
        if comments.is_newer(comment := snapshot.pools.get(pool, "")):
            yield (
                f"pool {pool}: the line of {comments.subject(comment)} is in a newer format, "
                "which is never overwritten; upgrade userquota.core"
            )


def taken_names(snapshot: Snapshot, intent: Intent) -> Iterator[str]:
    published = Published(snapshot.pools)
    pools = {*snapshot.pools, *(record.pool for record in intent.policy.records.values())}
    for user, record in intent.policy.records.items():
        if (owner := published.owners.get(record.pool, user)) != user:
            yield (
                f"users.{user}.pool: {record.pool} holds the record of {owner}; "
                f"give {user} another `pool`, or offboard {owner} first"
            )
        if (owner := published.kept.get(record.pool, user)) != user:
            yield (
                f"users.{user}.pool: {record.pool} was kept for what {owner} left behind; give {user} another `pool`, "
                f"or empty it and offboard {owner} again. To hand it over, remove the userquota line from its comment"
            )
        if (parent := record.pool.rpartition("/")[0]) and parent not in pools:
            yield f"users.{user}.pool: {record.pool} lies in the pool {parent}, which does not exist; create it first"
    for record, dataset in private_datasets(intent):
        if (storage := snapshot.storages.get(record.pool)) and storage.dataset != dataset:
            yield (
                f"users.{record.account}: the storage {storage.name} exists on {storage.dataset or storage.type}, "
                f"not on the dataset {dataset}; remove that storage, give this user another `pool`, "
                "or fix `private-storage`"
            )


def conflicts_with_others(published: Published, intent: Intent, leaving: Collection[str]) -> list[str]:
    """What the parser checks within a policy must hold against the records that stay published, too."""
    records = intent.policy.records
    others: dict[str, Record] = {}
    taken = {record.pool for record in records.values()}
    for user in published.users if records else ():
        if user not in records and user not in leaving:
            with contextlib.suppress(DamagedRecordError):
                if (record := published.record(user)) and record.pool not in taken:
                    others[user] = record
    top = Place()
    if others:
        report_conflicts({**others, **records}, (), top)
    return [problem for problem in top.problems if any(user in problem for user in records)]


def unknown_realms(new_users: Iterable[str], realms: Collection[str]) -> Iterator[str]:
    """Proxmox would create such a user, who could never log in."""
    for realm, user in {user.rpartition("@")[2]: user for user in sorted(new_users, reverse=True)}.items():
        if realm not in realms:
            yield f"{user}: the cluster has no realm {realm}, only {', '.join(sorted(realms))}; add it, or fix the id"


def unknown_nodes(intent: Intent, nodes: Collection[str]) -> Iterator[str]:
    wanted = dataset_order(intent)["nodes"]
    if not wanted and intent.datasets_promised:
        yield (
            "private-storage: there is no node to make the datasets on; put the nodes in the inventory group "
            "pve_nodes, under the names that the cluster and `private-storage.nodes` give them"
        )
    for node in wanted:
        if node not in nodes:
            yield (
                f"private-storage: the cluster has no node {node}, only {', '.join(sorted(nodes))}; "
                "if an inventory host is named otherwise than its node, map them in pve_quotas_nodes"
            )
