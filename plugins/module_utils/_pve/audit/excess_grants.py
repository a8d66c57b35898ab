# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit ACLs: find grants that let a user go beyond their record."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from ..._core.dimensions import BACKUPS, DISK
from ..._core.findings import Finding, some
from ..._core.meters import Meter
from ..._policy.model import Record
from ..._policy.names import is_reserved
from ..access.directory import Directory, directory_of
from ..access.grants import is_ours
from ..access.permissions import ROOT
from ..access.snapshot import GROUP, TOKEN, Grant
from ..api.cluster import Cluster
from ..api.listings import text
from ..api.observation import once
from .findings import PROVISION, finding
from .view import View

_ALLOCATE = frozenset({"VM.Allocate"})
_GRANT = frozenset({"Permissions.Modify"})
_EDIT_POOL = frozenset({"Pool.Allocate"})
_WRITE = frozenset({"Datastore.Allocate", "Datastore.AllocateSpace", "Datastore.AllocateTemplate"})
_GROW = frozenset(
    {"VM.Snapshot.Rollback", *(f"VM.Config.{part}" for part in ("CPU", "Disk", "HWType", "Memory", "Network"))}
)


class Excess(NamedTuple):
    code: str
    privileges: frozenset[str]  # any one of them is enough
    words: str  # what it lets the user do


# Proxmox checks these on one fixed path, so they need no propagation.
_ADMINISTRATION = {
    "/access": Excess("allocate_outside_pool", frozenset({"Sys.Modify"}), "edit roles, their own included"),
    "/access/groups": Excess("allocate_outside_pool", frozenset({"User.Modify"}), "make tokens for other users"),
    "/access/realm": Excess("allocate_outside_pool", frozenset({"Realm.Allocate"}), "decide who logs in as whom"),
    "/storage": Excess("storage_outside_record", frozenset({"Datastore.Allocate"}), "define storages"),
}
_RISKY = _ALLOCATE.union(_GRANT, _EDIT_POOL, _WRITE, _GROW, *(each.privileges for each in _ADMINISTRATION.values()))


def wide_grants(view: View) -> Iterator[Finding]:
    directory = directory_of(view.cluster)
    for record in view.records:
        user = record.account
        grants = [grant for grant in directory.grants[user] if directory.gives(grant) & _RISKY]
        findings = [each for grant in grants for each in _findings(view.cluster, directory, record, grant)]
        if user == ROOT or (findings and user in view.admins):
            message = f"{user}: is an administrator, so their record binds only what passes through admission"
            yield finding("unlimited_user", user, message)
        else:
            yield from findings


def allocators_without_record(view: View) -> Iterator[Finding]:
    directory = directory_of(view.cluster)
    known = {*view.accounts, *view.admins, *directory.pipelines, ROOT}
    for grant in directory.snapshot.acl:
        allocates = grant.kind != TOKEN and directory.gives(grant) & _ALLOCATE
        if allocates and (users := [user for user in directory.reached_by(grant) if user not in known]):
            yield finding(
                "unlimited_user",
                None,
                f"{some(users)}: can create guests through {_named(grant)}, with no record. "
                "Give each a record, or list administrators in `admins`",
            )


def _findings(cluster: Cluster, directory: Directory, record: Record, grant: Grant) -> Iterator[Finding]:
    user, dormant = record.account, []
    found: dict[str, str] = {}
    given = directory.gives(grant)
    for path in (grant.path, *(_beneath(cluster, record, grant.path, given) if directory.snapshot.acl[grant] else ())):
        for code, privileges, words in _excesses(cluster, record, path, given):
            if not (privileges := privileges & given):
                continue
            # A deeper ACL may have replaced the role. A token never has more than its user.
            in_force = grant.kind == TOKEN or grant.role in directory.access.roles(user, path)
            if in_force and privileges & directory.access.privileges(user, path):
                found.setdefault(code, words)
            elif grant.kind == TOKEN:
                dormant.append(words)
    fix = PROVISION if is_ours(grant) else _removal(grant)
    for code, words in found.items():
        yield finding(code, user, f"{user}: {_named(grant)} lets them {words}. {fix}")
    if dormant and not found:
        message = f"{user}: {_named(grant)} would let it {dormant[0]}, as soon as its user may. {fix}"
        yield finding("wide_token_grant", user, message)


def _beneath(cluster: Cluster, record: Record, path: str, given: frozenset[str]) -> Iterator[str]:
    """Where a grant that propagates may matter. `*` stands for whatever has no ACL of its own."""
    places = ["/vms/*", "/pool/*", "/storage/*", f"/pool/{record.pool}", *_ADMINISTRATION]
    places += (f"/pool/{pool}" for pool in _sub_pools(cluster).get(record.pool, ()))
    if path.startswith("/pool") and given & _WRITE:
        places += (f"/pool/{pool}" for pool in _pools_with_storages(cluster, path))
    return (place for place in places if place.startswith(f"{path.rstrip('/')}/"))


def _excesses(cluster: Cluster, record: Record, path: str, given: frozenset[str]) -> Iterator[Excess]:
    """What would go beyond the record on this path, the gravest first."""
    kind, _slash, name = path[1:].partition("/")
    if kind in ("", "vms", "pool", "storage"):
        yield Excess("allocate_outside_pool", _GRANT, "grant themselves more")
    # User.Modify on one group is enough to make a token for any of its members.
    if administration := _ADMINISTRATION.get("/access/groups" if path.startswith("/access/groups/") else path):
        yield administration
    if kind in ("vms", "pool") and name:
        yield from _on_guests(cluster, record, kind, name)
    if kind == "storage" and name:
        yield from _on_storages(cluster, record, [name])
    if kind == "pool" and name:
        yield Excess("edit_pools", _EDIT_POOL, "edit pools, which hold the records")
        if name in cluster.comments and given & _WRITE:
            yield from _on_storages(cluster, record, _storages_in(cluster, name))


def _on_guests(cluster: Cluster, record: Record, kind: str, name: str) -> Iterator[Excess]:
    guest = cluster.listed.get(int(name)) if kind == "vms" and name.isdigit() else None
    own = name == record.pool if kind == "pool" else guest is not None and guest.pool == record.pool
    if not own:
        yield Excess("allocate_outside_pool", _ALLOCATE, f"create guests outside pool {record.pool}")
        yield Excess("allocate_outside_pool", _GROW, f"grow guests outside pool {record.pool}")
    if record.gated and (own or (kind, name) == ("vms", "*")):
        yield Excess("gated_can_grow", _ALLOCATE | _GROW, "create or grow guests, though their access is gated")


def _on_storages(cluster: Cluster, record: Record, storages: list[str]) -> Iterator[Excess]:
    if outside := [storage for storage in storages if not _may_write(cluster, record, storage)]:
        where = "any storage" if outside == ["*"] else f"storage {some(outside)}"
        yield Excess("storage_outside_record", _WRITE, f"write to {where}, outside their record")
    elif record.gated and storages:
        yield Excess("gated_can_grow", _WRITE, "allocate volumes, though their access is gated")


def _may_write(cluster: Cluster, record: Record, name: str) -> bool:
    storage = cluster.storages.get(name)
    if storage and BACKUPS.key in record.document and "backup" in storage.content and not storage.holds_guests:
        return True
    return record.limits.of(Meter(DISK, name)) != 0


@once
def _storages_in(cluster: Cluster, pool: str) -> list[str]:
    """A role on a pool holds on its storages too."""
    return sorted(text(member, "storage", None) for member in cluster.pool_members(pool, type="storage"))


@once
def _pools_with_storages(cluster: Cluster, path: str) -> list[str]:
    """Beneath this path. No listing tells, so each pool there costs a request."""
    pools = (pool for pool in cluster.comments if f"/pool/{pool}".startswith(f"{path}/"))
    return [pool for pool in pools if not is_reserved(pool) and _storages_in(cluster, pool)]


@once
def _sub_pools(cluster: Cluster) -> dict[str, list[str]]:
    children: dict[str, list[str]] = {}
    for pool in cluster.comments:
        children.setdefault(pool.rpartition("/")[0], []).append(pool)
    return children


def _named(grant: Grant) -> str:
    through = f" for {grant.kind} {grant.who}" if grant.kind in (GROUP, TOKEN) else ""
    return f"the role {grant.role} on {grant.path}{through}"


def _removal(grant: Grant) -> str:
    command = f"pveum acl delete {grant.path} --roles {grant.role} --{grant.kind}s {shlex.quote(grant.who)}"
    return f"Narrow it, or run `{command}`; or, for an administrator, list them in `admins`"
