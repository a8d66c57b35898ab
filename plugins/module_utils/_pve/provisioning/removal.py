# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Remove records from their pools. A pool or storage goes with its record only when it is ours and empty."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date

from ..._core.errors import QuotaError
from ..._policy.model import media_storage_of
from ..access.snapshot import Snapshot
from ..api.cluster import Cluster
from ..store import comments
from ..store.published import Published, kept_line
from .desired import DesiredState

_ARRIVING = ("create", "clone")


def vacated_pools(published: Published, desired: DesiredState) -> dict[str, str]:
    """Find the pools that lose their record, because their account leaves or moves to another pool."""
    records = desired.policy.records
    return {pool: account for pool, account in published.kept.items() if account in desired.leaving} | {
        pool: account
        for pool, account in published.owners.items()
        if account in desired.leaving or (account in records and records[account].pool != pool)
    }


def find_occupied(cluster: Cluster, snapshot: Snapshot, pools: Collection[str]) -> dict[str, str]:
    """Find which of these pools and their storages may not be empty. Returns the reason for each, by ACL path."""
    published = Published(snapshot.pools)
    reasons = {}
    for pool in pools:
        reasons[f"/pool/{pool}"] = _first_reason(_in_pool, cluster, pool)
        for name in _our_storages(snapshot, published, pool).values():
            reasons[f"/storage/{name}"] = _first_reason(_on_storage, cluster, name)
    return {path: reason for path, reason in reasons.items() if reason}


def remove_records(
    state: Snapshot, pools: Mapping[str, str], occupied: Mapping[str, str], warnings: list[str], *, offboarding: bool
) -> Snapshot:
    """Remove these pools' records, after revoking. Offboarding marks a pool that must stay, for a later run."""
    published = Published(state.pools)
    # Proxmox deletes the ACLs on a pool or storage with it.
    keep = {grant.path: f"{grant.who} has the role {grant.role} on it" for grant in state.acl} | dict(occupied)
    after, storages = dict(state.pools), dict(state.storages)
    for pool, account in sorted(pools.items(), reverse=True):  # sub-pools first
        text = comments.replace(after[pool], None)
        ours = {"pool"} if "pool" in published.created(pool) and not text else set()
        reasons = {f"pool {pool}": keep.get(f"/pool/{pool}") or _sub_pool(after, pool)}
        for kind, name in _our_storages(state, published, pool).items():
            if reason := keep.get(f"/storage/{name}"):
                reasons = {f"storage {name}": reason, **reasons}
                ours.add(kind)
            else:
                del storages[name]
        # The mark also lets the audit find the guests that are left in a pool which we did not make.
        marked = offboarding and (any(reasons.values()) if ours else f"/pool/{pool}" in occupied)
        fix = (
            f"Once that has changed, offboard {account} again" if marked else "Remove it by hand once it is not needed"
        )
        warnings.extend(
            f"{account}: {what} is kept, and counts toward no quota, as {reason}. {fix}"
            for what, reason in reasons.items()
            if reason
        )
        line = kept_line(account, ours, published.origin_of_pool(pool), _locked_on(published, pool))
        after[pool] = comments.replace(text, line) if marked else text
        if "pool" in ours and not marked and not reasons[f"pool {pool}"]:
            del after[pool]
    return replace(state, pools=after, storages=storages)


def _locked_on(published: Published, pool: str) -> date | None:
    """Give the day on which the account was locked, if it was. Only then can a purge still take its guests."""
    if pool in published.kept:
        return published.locked_on(pool)
    return next((record.locked_on for record in published.readable([published.owners[pool]]) if record.locked), None)


def _sub_pool(pools: Collection[str], pool: str) -> str | None:
    return next((f"it holds the pool {other}" for other in pools if other.startswith(f"{pool}/")), None)


def _our_storages(snapshot: Snapshot, published: Published, pool: str) -> dict[str, str]:
    """Find the storages that provisioning made for this pool, by the word that its record has for each."""
    return {
        kind: name
        for kind, name in {"storage": pool, "media": media_storage_of(pool)}.items()
        if (storage := snapshot.storages.get(name)) and kind in published.created(pool)
        if f"/{storage.backing or storage.path}".endswith(f"/{name}")
    }


def _first_reason(look: Callable[[Cluster, str], Iterator[str]], cluster: Cluster, name: str) -> str | None:
    try:
        return next(look(cluster, name), None)
    except QuotaError as error:
        return f"it is not known to be empty ({error})"


def _in_pool(cluster: Cluster, pool: str) -> Iterator[str]:
    # Unlike every other listing, a pool's own is not filtered by privileges.
    rows = cluster.client.rows("/pools", "members", poolid=pool)
    if members := [str(member.get("id")) for row in rows for member in row["members"]]:
        yield f"it holds {', '.join(members)}"
    # A guest joins its pool only when its task ends, and lands in none if the pool has gone by then.
    arriving = (guest for guest in cluster.listed.values() if guest.pool is None and guest.lock in _ARRIVING)
    yield from (f"guest {guest.vmid} is being created and may be meant for it" for guest in arriving)


def _on_storage(cluster: Cluster, name: str) -> Iterator[str]:
    # With this privilege the listing is whole, whatever the ACLs on the guests say.
    cluster.permissions.require({f"/storage/{name}": ["Datastore.Allocate"]}, "see every volume")
    for node in sorted(cluster.storage(name).nodes or cluster.nodes):
        yield from (f"it holds {volume} on {node}" for volume in cluster.volumes(name, node))
