# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit ACLs: find grants that let a user go beyond their record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..._core.dimensions import BACKUPS, DISK
from ..._core.findings import Finding, Repeat, some
from ..._core.grouping import grouped
from ..._core.meters import Meter
from ..._policy.accounts import ROOT
from ..._policy.model import Record
from ..._policy.names import is_reserved
from ..access.directory import Directory, directory_of
from ..access.grants import holders_of, is_ours, roles_of, users_named_in
from ..access.roles import BOOST_ROLES, USER_ROLES
from ..access.snapshot import GROUP, TOKEN, Grant
from ..access.spellings import read_spellings
from ..api.cluster import Cluster
from ..api.listings import text
from ..api.observation import once
from ..store import boosts
from .findings import PROVISION, finding, of_account, shared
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
    for user, records in _records_by_person(view, directory).items():
        grants = [grant for grant in directory.grants[user] if directory.gives(grant) & _RISKY]
        if any(_is_on_damaged_pool(view, grant) for grant in grants):  # what that record allows them is not known
            grants = [grant for grant in grants if not is_ours(grant)]
        called_for = {each for record in records for each in roles_of(record, {})}
        findings = [
            each
            for grant in grants
            if (given := directory.gives(grant) - _intended_privileges(called_for, grant))
            for each in _findings(view.cluster, directory, user, records, grant, given)
        ]
        if user == ROOT or (findings and user in view.admins):
            words = "is an administrator, so their record binds only what passes through admission"
            yield of_account("unlimited_user", user, words)
        else:
            yield from findings


def allocators_without_record(view: View) -> Iterator[Finding]:
    directory = directory_of(view.cluster)
    known = {*view.accounts, *_records_by_person(view, directory), *view.admins, *directory.pipelines, ROOT}
    for grant in directory.snapshot.acl:
        allocates = grant.kind != TOKEN and directory.gives(grant) & _ALLOCATE and not _is_on_damaged_pool(view, grant)
        if allocates and (users := [user for user in directory.reached_by(grant) if user not in known]):
            fix = "with no record. Give each a record, or list administrators in `admins`"
            message = f"{some(users)}: can create guests through {_named(grant)}, {fix}"
            before = f"{some(users)}: can create guests through {_role(grant)} on"
            repeat = Repeat(f"{grant.who} {grant.role}", grant.path, before, fix)
            yield finding("unlimited_user", None, message, f"{grant.who} {grant.path}")._replace(repeat=repeat)


def _records_by_person(view: View, directory: Directory) -> dict[str, list[Record]]:
    """Collect the records of the accounts that each person has or manages. An admin who only manages has none."""
    records, groups = view.quotas.readable(view.quotas.accounts), directory.snapshot.groups
    spellings = read_spellings(view.cluster, directory.snapshot.users, users_named_in(records))
    found = defaultdict(list)
    for record in records:
        for (kind, name), theirs in holders_of(record, spellings).items():
            for user in groups.get(name, ()) if kind == GROUP else [name]:
                unbound = user == ROOT or user in view.admins
                if not (unbound and record.is_managed_by(user, groups.get) and not record.includes(user, groups.get)):
                    found[user].append(theirs)
    return {user: theirs for user, theirs in found.items() if view.whole or user in view.accounts}


def _is_on_damaged_pool(view: View, grant: Grant) -> bool:
    account = view.owners.get(grant.path.removeprefix("/pool/"))
    return is_ours(grant) and account is not None and not view.quotas.readable([account])


def _findings(
    cluster: Cluster, directory: Directory, user: str, records: list[Record], grant: Grant, given: frozenset[str]
) -> Iterator[Finding]:
    """Word what is wrong with a grant. `given` are its privileges that no record calls for."""
    dormant = []
    found: dict[str, str] = {}
    beneath = _paths_beneath(cluster, records, grant.path, given) if directory.snapshot.acl[grant] else ()
    for path in (grant.path, *beneath):
        for code, privileges, words in _excesses(cluster, records, path, given):
            if not (privileges := privileges & given):
                continue
            # A deeper ACL may have replaced the role. A token never has more than its user.
            in_force = grant.kind == TOKEN or grant.role in directory.access.roles(user, path)
            if in_force and privileges & directory.access.privileges(user, path):
                found.setdefault(code, words)
            elif grant.kind == TOKEN:
                dormant.append(words)
    fix = PROVISION if is_ours(grant) and grant.kind != GROUP else _removal(directory, grant)

    def repeat(words: str) -> Repeat:
        fix_all = PROVISION if fix == PROVISION else "Narrow or remove each, or list administrators in `admins`"
        return Repeat(grant.role, grant.path, f"{_role(grant)} on", f"{words}. {fix_all}")

    for code, words in found.items():
        one = shared(code, user, f"{_named(grant)} lets them {words}. {fix}", grant.path)
        yield one._replace(repeat=repeat(f"lets them {words}"))
    if dormant and not found:
        words = f"would let it {dormant[0]}, as soon as its user may"
        one = of_account("wide_token_grant", user, f"{_named(grant)} {words}. {fix}", grant.path)
        yield one._replace(repeat=repeat(words))


def _intended_privileges(called_for: set[tuple[str, str]], grant: Grant) -> frozenset[str]:
    """The privileges that a grant is meant to give, if its path and role are called for."""
    if grant.role in BOOST_ROLES and grant.path == f"/pool/{boosts.parent_of(grant.who)}":
        return BOOST_ROLES[grant.role]
    return USER_ROLES[grant.role] if is_ours(grant) and (grant.path, grant.role) in called_for else frozenset()


def _paths_beneath(cluster: Cluster, records: list[Record], path: str, given: frozenset[str]) -> Iterator[str]:
    """List the paths on which a propagating grant may matter. `*` stands for whatever has no ACL of its own."""
    places = ["/vms/*", "/pool/*", "/storage/*", *_ADMINISTRATION]
    for record in records:
        places += (f"/pool/{pool}" for pool in (record.pool, *_sub_pools(cluster).get(record.pool, ())))
    if path.startswith("/pool") and given & _WRITE:
        places += (f"/pool/{pool}" for pool in _pools_with_storages(cluster, path))
    return (place for place in places if place.startswith(f"{path.rstrip('/')}/"))


def _excesses(cluster: Cluster, records: list[Record], path: str, given: frozenset[str]) -> Iterator[Excess]:
    """List the privileges on this path that go beyond the records, the gravest first."""
    kind, _slash, name = path[1:].partition("/")
    if kind in ("", "vms", "pool", "storage"):
        yield Excess("allocate_outside_pool", _GRANT, "grant themselves more")
    # User.Modify on one group is enough to make a token for any of its members.
    if administration := _ADMINISTRATION.get("/access/groups" if path.startswith("/access/groups/") else path):
        yield administration
    if kind in ("vms", "pool") and name:
        yield from _on_guests(cluster, records, kind, name)
    if kind == "storage" and name:
        yield from _on_storages(cluster, records, [name])
    if kind == "pool" and name:
        yield Excess("edit_pools", _EDIT_POOL, "edit pools, which hold the records")
        if name in cluster.comments and given & _WRITE:
            yield from _on_storages(cluster, records, _storages_in(cluster, name))


def _on_guests(cluster: Cluster, records: list[Record], kind: str, name: str) -> Iterator[Excess]:
    guest = cluster.listed.get(int(name)) if kind == "vms" and name.isdigit() else None
    pool = name if kind == "pool" else guest and guest.pool
    own = [record for record in records if record.pool == pool]
    if not own:
        yield Excess("allocate_outside_pool", _ALLOCATE, "create guests outside their pools")
        yield Excess("allocate_outside_pool", _GROW, "grow guests outside their pools")
    for record in records if (kind, name) == ("vms", "*") else own:
        if why := _restriction(record):
            yield Excess("gated_can_grow", _ALLOCATE | _GROW, f"create or grow guests, though {why}")


def _on_storages(cluster: Cluster, records: list[Record], storages: list[str]) -> Iterator[Excess]:
    naming = {name: [record for record in records if _may_write(cluster, record, name)] for name in storages}
    if outside := [storage for storage in storages if not naming[storage]]:
        where = "any storage" if outside == ["*"] else f"storage {some(outside)}"
        yield Excess("storage_outside_record", _WRITE, f"write to {where}, outside their record")
        return
    for found in naming.values():
        if all(map(_restriction, found)):
            yield Excess("gated_can_grow", _WRITE, f"allocate volumes, though {_restriction(found[0])}")


def _restriction(record: Record) -> str | None:
    """Say why an account's people may not grow guests themselves."""
    return "their account has expired" if record.locked else "their access is gated" if record.gated else None


def _may_write(cluster: Cluster, record: Record, name: str) -> bool:
    storage = cluster.storages.get(name)
    if storage and BACKUPS.key in record.document and "backup" in storage.content and not storage.holds_guests:
        return True
    return record.limits.of(Meter(DISK, name)) != 0 or name in record.storages


@once
def _storages_in(cluster: Cluster, pool: str) -> list[str]:
    """List a pool's storages, since a role on the pool holds on them too."""
    return sorted(text(member, "storage", None) for member in cluster.pool_members(pool, type="storage"))


@once
def _pools_with_storages(cluster: Cluster, path: str) -> list[str]:
    """Find the pools beneath this path that hold storages. No listing tells, so each pool costs a request."""
    pools = (pool for pool in cluster.comments if f"/pool/{pool}".startswith(f"{path}/"))
    return [pool for pool in pools if not is_reserved(pool) and _storages_in(cluster, pool)]


@once
def _sub_pools(cluster: Cluster) -> dict[str, list[str]]:
    return grouped((pool.rpartition("/")[0], pool) for pool in cluster.comments)


def _named(grant: Grant) -> str:
    return f"the role {grant.role} on {grant.path}{_through(grant)}"


def _role(grant: Grant) -> str:
    return f"the role {grant.role}{_through(grant)}"


def _through(grant: Grant) -> str:
    return f" for {grant.kind} {grant.who}" if grant.kind in (GROUP, TOKEN) else ""


def _removal(directory: Directory, grant: Grant) -> str:
    whom = ""
    if grant.kind == GROUP:
        whom = f", which takes that access from the whole group {grant.who} ({some(directory.reached_by(grant))})"
    return f"Narrow it, or run `{grant.removal}`{whom}; or, for an administrator, list them in `admins`"
