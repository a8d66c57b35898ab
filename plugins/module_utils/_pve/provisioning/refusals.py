# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The ways in which a valid policy can still contradict the cluster. All are found before anything is written."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from ..._policy.conflicts import place_of, report_conflicts
from ..._policy.places import Place
from ..access.snapshot import Snapshot
from ..store import comments
from ..store.published import Published
from .desired import DesiredState
from .storages import hard_cap_arguments, media_storages, private_backings, system_for


def newer_formats(snapshot: Snapshot, pools: Iterable[str]) -> Iterator[str]:
    for pool in sorted(pools):
        if comments.is_newer(comment := snapshot.pools.get(pool, "")):
            yield (
                f"pool {pool}: the line of {comments.subject(comment)} is in a newer format, "
                "which is never overwritten; upgrade userquota.core"
            )


def offboarded_too(desired: DesiredState) -> Iterator[str]:
    for account in sorted(desired.offboarding.intersection(desired.policy.records)):
        yield f"{account} is both in the policy and in pve_quotas_absent. Take them out of one."


def taken_names(snapshot: Snapshot, published: Published, desired: DesiredState) -> Iterator[str]:
    pools = {*snapshot.pools, *desired.policy.owners}
    for account, record in desired.policy.records.items():
        at = place_of(account, Place()).path
        if (owner := published.owners.get(record.pool, account)) not in (account, record.formerly):
            yield (
                f"{at}.pool: {record.pool} holds the record of {owner}; give {account} another `pool`, "
                f"or offboard {owner} first. If this is a new name for {owner}, say so with `formerly`"
            )
        owner = published.kept.get(record.pool, account)
        if owner not in (account, record.formerly) and published.created(record.pool):
            yield (
                f"{at}.pool: {record.pool} was kept for what {owner} left behind; give {account} another `pool`, "
                f"or empty it and offboard {owner} again. To hand it over, name {owner} in `formerly`"
            )
        if (parent := record.pool.rpartition("/")[0]) and parent not in pools:
            yield f"{at}.pool: {record.pool} lies in the pool {parent}, which does not exist; create it first"
    for pool, old in published.holders.items():
        if (new := desired.renamed.get(old)) and desired.policy.records[new].pool != pool:
            yield (
                f"{place_of(new, Place()).path}.pool: {old} has the pool {pool}, and pools cannot be renamed; "
                f"write `pool: {pool}`"
            )
    for record, backing in private_backings(desired):
        if (storage := snapshot.storages.get(record.pool)) and storage.backing != backing:
            yield (
                f"{place_of(record.account, Place()).path}: the storage {storage.name} exists on "
                f"{storage.backing or storage.type}, not on the {system_for(desired).noun} {backing}; "
                f"remove that storage, give {record.account} another `pool`, or fix `private-storage`"
            )
    for record, wanted in media_storages(desired):
        if (storage := snapshot.storages.get(wanted.name)) and (storage.type, storage.path) != ("dir", wanted.path):
            yield (
                f"{place_of(record.account, Place()).path}: the storage {storage.name} exists on "
                f"{storage.path or storage.type}, not on the folder {wanted.path}; "
                f"remove that storage, give {record.account} another `pool`, or fix `private-media`"
            )


def conflicts_with_others(published: Published, desired: DesiredState) -> list[str]:
    """Check the policy against the records that stay published, as the parser checks it against itself."""
    records = desired.policy.records
    replaced = {*records, *desired.leaving, *desired.renamed}
    staying = published.readable([account for account in published.accounts if records and account not in replaced])
    others = {record.account: record for record in staying if record.pool not in desired.policy.owners}
    top = Place()
    if others:
        report_conflicts({**others, **records}, (), top)
    names = [*records, *(place_of(account, top).path for account in desired.policy.projects)]
    return [problem for problem in top.problems if any(name in problem for name in names)]


def unknown_realms(new_users: Iterable[str], realms: Collection[str]) -> Iterator[str]:
    """Refuse users of a realm that the cluster lacks. Proxmox would create them, and they could never log in."""
    for realm, user in {user.rpartition("@")[2]: user for user in sorted(new_users, reverse=True)}.items():
        if realm not in realms:
            yield f"{user}: the cluster has no realm {realm}, only {', '.join(sorted(realms))}; add it, or fix the id"


def unknown_nodes(desired: DesiredState, nodes: Collection[str]) -> Iterator[str]:
    wanted = hard_cap_arguments(desired)["nodes"]
    if not wanted and desired.datasets_promised and any(private_backings(desired)):
        yield (
            f"private-storage: there is no node to make the {system_for(desired).noun}s on; put the nodes in the "
            "inventory group pve_nodes, under the names that the cluster and `private-storage.nodes` give them"
        )
    media = desired.policy.private_media
    for node in sorted(set((media and media.nodes) or ()).difference(nodes)):
        yield f"private-media: the cluster has no node {node}, only {', '.join(sorted(nodes))}"
    for node in wanted:
        if node not in nodes:
            yield (
                f"private-storage: the cluster has no node {node}, only {', '.join(sorted(nodes))}; "
                "if an inventory host is named otherwise than its node, map them in pve_quotas_nodes"
            )
