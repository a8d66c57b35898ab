# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The writes that take the cluster from one state to the next."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ..._core.grouping import grouped
from ..._policy.model import media_storage_of
from ..access.snapshot import GROUP, USER_MARKS, Acl, Snapshot
from ..api.client import path_of
from ..api.formats import token_user
from ..api.listings import Storage
from ..api.private_storage import system_of
from ..store.published import Published

# Proxmox VE 8.1 to 8.3 refuse a request of more than 64 KiB. A character outside ASCII takes up to 12 bytes there.
USERS_PER_REQUEST = 300
_NON_ASCII_USERS_PER_REQUEST = 80

MANAGE_USERS = (("/access/groups", "User.Modify"),)
MANAGE_ROLES = (("/access", "Sys.Modify"),)
_MANAGE_STORAGES = (("/storage", "Datastore.Allocate"),)


@dataclass(frozen=True)
class Step:
    words: str
    method: str
    path: str
    params: Mapping[str, Any] = field(default_factory=dict)
    needs: tuple[tuple[str, str], ...] = ()  # the caller's privileges, as (path, privilege)
    subjects: tuple[str, ...] = ()  # whom it is for; nobody when it is for the whole cluster
    removes: bool = False  # it has succeeded if its object is already gone


def steps_through(states: Sequence[Snapshot]) -> list[Step]:
    return [step for old, new in pairwise(states) for step in _between(old, new)]


def _between(old: Snapshot, new: Snapshot) -> Iterator[Step]:
    owners = Published(old.pools).holders | Published(new.pools).holders if old != new else {}
    owners = {media_storage_of(pool): account for pool, account in owners.items()} | owners

    def owner(name: str) -> tuple[str, ...]:
        return (owners[name],) if name in owners else ()

    yield from acl_steps({grant: False for grant in old.acl if grant not in new.acl}, revoke=True)
    yield from (_role(role, new.roles[role], old.roles.get(role)) for role in _changed(old.roles, new.roles))
    for name in _changed(old.storages, new.storages):
        yield _storage(new.storages[name], old.storages.get(name), owner(name))
    for user in sorted(new.users - old.users):
        yield _new_user(user, new.emails.get(user), marked=user in new.created_users)
    yield from (_email(user, new.emails[user]) for user in _changed(old.emails, new.emails) if user in old.users)
    for user in _changed(old.created_users, new.created_users):
        if user in old.users:
            yield _switch_user(user, enable=new.created_users[user])
    yield from _tokens(old.tokens, new.tokens)
    pools = _changed(old.pools, new.pools)
    yield from (_new_pool(pool, new.pools[pool], owner(pool)) for pool in pools if pool not in old.pools)
    yield from acl_steps({grant: flag for grant, flag in new.acl.items() if old.acl.get(grant) != flag}, revoke=False)
    # The record says that the storage is ours, so it must outlast it.
    yield from (_drop_storage(name, owner(name)) for name in sorted(old.storages.keys() - new.storages.keys()))
    yield from (_comment(pool, new.pools[pool], owner(pool)) for pool in pools if pool in old.pools)
    yield from (_drop_pool(pool, owner(pool)) for pool in sorted(old.pools.keys() - new.pools.keys(), reverse=True))


def _changed(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return sorted(name for name, value in new.items() if old.get(name) != value)


def acl_steps(acl: Acl, *, revoke: bool) -> Iterator[Step]:
    batches = grouped(((grant.path, grant.role, grant.kind, flag), grant.who) for grant, flag in sorted(acl.items()))
    for (path, role, kind, propagates), everyone in batches.items():
        words = f"{'revoke' if revoke else 'grant'} {role} on {path}"
        how = {"delete": True} if revoke else {"propagate": propagates}
        most = USERS_PER_REQUEST if all(map(str.isascii, everyone)) else _NON_ASCII_USERS_PER_REQUEST
        for start in range(0, len(everyone), most):
            who = tuple(everyone[start : start + most])
            subjects = tuple(f"@{name}" for name in who) if kind == GROUP else who
            params = {"path": path, "roles": role, f"{kind}s": ",".join(who), **how}
            yield Step(words, "PUT", "/access/acl", params, ((_with_siblings(path), "Permissions.Modify"),), subjects)


def _role(role: str, privileges: frozenset[str], old: frozenset[str] | None) -> Step:
    params = {"privs": _joined(privileges)}
    if old is None:
        return Step(f"create role {role}", "POST", "/access/roles", {"roleid": role, **params}, MANAGE_ROLES)
    edits = [*(f"+{name}" for name in sorted(privileges - old)), *(f"-{name}" for name in sorted(old - privileges))]
    return Step(f"fix role {role}: {' '.join(edits)}", "PUT", path_of("access", "roles", role), params, MANAGE_ROLES)


def _storage(storage: Storage, old: Storage | None, subjects: tuple[str, ...]) -> Step:
    params: dict[str, Any] = {"content": _joined(storage.content)}
    if storage.nodes:
        params["nodes"] = _joined(storage.nodes)
    kind, place = "thin", {"pool": storage.backing}
    if storage.type == "dir":
        params |= {"shared": storage.shared, **({"is_mountpoint": storage.mountpoint} if storage.mountpoint else {})}
        kind, place = "shared" if storage.shared else "not shared", {"path": storage.path}
    elif (system := system_of(storage.type)) and system.can_reserve:
        params["sparse"], kind = storage.sparse, "sparse" if storage.sparse else "thick"
    what = f"storage {storage.name}: {storage.backing or storage.path}, {kind}, on {params.get('nodes', 'every node')}"
    if old is None:
        params |= {"storage": storage.name, "type": storage.type, **place}
        return Step(f"create {what}", "POST", "/storage", params, _MANAGE_STORAGES, subjects)
    had = {"nodes": old.nodes, "is_mountpoint": old.mountpoint}
    if dropped := [option for option, value in had.items() if value and option not in params]:
        params["delete"] = _joined(dropped)
    return Step(f"set {what}", "PUT", path_of("storage", storage.name), params, _MANAGE_STORAGES, subjects)


def _drop_storage(name: str, subjects: tuple[str, ...]) -> Step:
    path = path_of("storage", name)
    return Step(f"remove empty storage {name}", "DELETE", path, {}, _MANAGE_STORAGES, subjects, removes=True)


def needs_to_allocate(user: str) -> tuple[tuple[str, str], ...]:
    """The privileges for creating or deleting a user entry."""
    return (*MANAGE_USERS, (f"/access/realm/{user.rpartition('@')[2]}", "Realm.AllocateUser"))


def _new_user(user: str, email: str | None, *, marked: bool) -> Step:
    params = {
        "userid": user,
        **({"comment": USER_MARKS[True]} if marked else {}),
        **({"email": email} if email else {}),
    }
    return Step("create user entry", "POST", "/access/users", params, needs_to_allocate(user), (user,))


def _email(user: str, email: str) -> Step:
    return Step("set mail address", "PUT", path_of("access", "users", user), {"email": email}, MANAGE_USERS, (user,))


def _switch_user(user: str, *, enable: bool) -> Step:
    words = f"{'enable' if enable else 'disable'} user entry"
    params = {"enable": enable, "comment": USER_MARKS[enable]}
    return Step(words, "PUT", path_of("access", "users", user), params, MANAGE_USERS, (user,), removes=not enable)


def _tokens(old: Mapping[str, bool], new: Mapping[str, bool]) -> Iterator[Step]:
    for token in (*sorted(old.keys() - new.keys()), *_changed(old, new)):
        user = token_user(token)
        path = path_of("access", "users", user, "token", token.removeprefix(f"{user}!"))
        if token not in new:
            yield Step("remove token", "DELETE", path, {}, MANAGE_USERS, (token,), removes=True)
        else:
            words, method = ("separate the token's privileges", "PUT") if token in old else ("create token", "POST")
            yield Step(words, method, path, {"privsep": new[token]}, MANAGE_USERS, (token,))


def _new_pool(pool: str, comment: str, subjects: tuple[str, ...]) -> Step:
    params = {"poolid": pool, **({"comment": comment} if comment else {})}
    return Step(f"create pool {pool}", "POST", "/pools", params, _pool_needs(pool), subjects)


def _comment(pool: str, comment: str, subjects: tuple[str, ...]) -> Step:
    params = {"poolid": pool, "comment": comment}
    if subjects and not Published({pool: comment}).owners:
        return Step(f"remove the record from pool {pool}", "PUT", "/pools", params, _pool_needs(pool), subjects, True)
    return Step(f"publish on pool {pool}", "PUT", "/pools", params, _pool_needs(pool), subjects)


def _drop_pool(pool: str, subjects: tuple[str, ...]) -> Step:
    params = {"poolid": pool}
    return Step(f"remove empty pool {pool}", "DELETE", "/pools", params, _pool_needs(pool), subjects, removes=True)


def _pool_needs(pool: str) -> tuple[tuple[str, str], ...]:
    return ((_with_siblings(f"/pool/{pool}"), "Pool.Allocate"),)


def _with_siblings(path: str) -> str:
    """Turn `/pool/x` into `/pool/*`, so that a privilege that is lacking for 300 pools is named once."""
    return f"{path.rpartition('/')[0]}/*"


def _joined(names: Iterable[str]) -> str:
    return ",".join(sorted(names))
