# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From a policy document, as YAML or inventory yields it, to a resolved policy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from .._core.dimensions import DIMENSIONS, MEDIA
from .._core.findings import same_for
from .._core.grouping import grouped
from . import accounts, courses, names, values
from .conflicts import place_of, report_conflicts
from .keys import (
    BOOSTS,
    MANAGER_GROUPS,
    MEMBER_GROUPS,
    MEMBERS,
    PERSONAL,
    PRIVATE_DISK,
    group_keys,
    limit_keys,
    project_keys,
    record_keys,
)
from .limits import above_totals
from .model import CEPH, ZFS, Group, GroupMembers, Policy, PrivateMedia, PrivateStorage, Record
from .places import MOST_ENTRIES, BadValueError, Place, Reader, is_blank, named, numbered, section, shown, suggestion
from .records import Layer, check_size, record_warnings, resolve_group, resolve_record
from .roster import read_rows
from .roster_files import FILE, Entry, email_addresses, roster, roster_entries

HEADROOM = "headroom-percent"
headroom = values.Number("a number", most=1000, fractional=True)
# Ceph notices late that a pool is full, and then hangs its guests.
DEFAULT_HEADROOM = {ZFS: 0, CEPH: 25}
_NO_SUCH_GROUP = "the cluster has no such group; create it, or sync the realm first"

Rosters: TypeAlias = Sequence[tuple[Layer, Sequence[Entry]]]  # each entry of `rosters`, with its file's rows


def parse_policy(document: object, group_members: GroupMembers | None = None, folders: Sequence[str] = ()) -> Policy:
    """Resolve a policy, or raise PolicyError with all its problems. Rosters are in `folders`, or the current one."""
    top = Place()
    parts = _read_parts(document, top)
    rosters = [(given, roster_entries(given, folders or ["."], top)) for given in parts.get("rosters", ())]
    _check_references(parts, rosters, top)
    courses.check_name(parts, top)
    name, entries, projects = parts.get("name"), parts.get("users", {}), parts.get("projects", {})
    rows = _rows(parts, rosters, group_members, top)
    users = {user: [rows.get(user, {}), entries.get(user, {})] for user in {**rows, **entries}}
    if (count := len(users) + len(projects)) > MOST_ENTRIES:
        (top / "users").report(f"with rosters, groups and projects there are {count}, and the most is {MOST_ENTRIES}")
        top.raise_problems()
    account_of = {user: user for user in users}
    if parts.get(courses.SEPARATE):
        account_of = courses.separate_accounts(parts["name"], users, projects, top / "users")
        users = {user: courses.as_project(parts["name"], user, layers) for user, layers in users.items()}
        top.raise_problems()
    own = [(account_of[user], layers, top / "users" / user) for user, layers in users.items()]
    own += [(accounts.of_project(each), [layer], top / "projects" / each) for each, layer in projects.items()]
    records = {account: resolve_record(account, _layers(layers, parts), at) for account, layers, at in own}
    groups = _budgets(parts, records, account_of, group_members, top)
    if group_members:
        _check_member_groups(records.values(), group_members, top)
    top.raise_problems()
    private = parts.get("private-storage")
    bare = [user for user in entries if user not in rows and not _has_limits(records[account_of[user]])]
    percent = private.headroom_percent if private else 0
    emails, bad_emails = email_addresses([row for _given, its_rows in rosters for row in its_rows])
    return Policy(
        records={
            account: with_headroom(replace(records[account], policy=name), percent) for account in sorted(records)
        },
        admins=tuple(parts.get("admins", ())),
        groups=groups,
        private_storage=private,
        private_media=parts.get("private-media"),
        warnings=(*policy_warnings(records.values(), groups), *_without_limits(bare), *bad_emails),
        name=name,
        names_admins="admins" in parts,
        emails=emails,
    )


def parse_record(account: object, spec: object) -> Record:
    """Resolve a record on its own. It has no tier to start from, and its private storage must exist already."""
    top = Place()
    at = place_of(account, top) if isinstance(account, str) else top / "users" / account
    name = at.read(names.account, account) or "unnamed@pve"
    layer = at.read(section(project_keys() if accounts.project_of(name) else record_keys()), spec) or {}
    if "tier" in layer:
        (at / "tier").report("a record on its own has no tiers to start from; give a whole policy")
    record = resolve_record(name, [layer], at)
    report_conflicts({name: record}, (), top)
    top.raise_problems()
    return record


def with_headroom(record: Record, percent: float) -> Record:
    return replace(record, headroom_percent=percent) if record.private_storage else record


def policy_warnings(records: Collection[Record], groups: Iterable[Group] = ()) -> tuple[str, ...]:
    """Warn about what is valid but unlikely to be meant. A tier's flaw is one warning for all of its accounts."""
    places = grouped((warning, record.account) for record in records for warning in record_warnings(record))
    spellings = grouped((record.account.casefold(), record.account) for record in records)
    return (
        *(
            f"{place_of(first, Place()).path}.{place}: {words}{same_for(others)}"
            for (place, words), (first, *others) in places.items()
        ),
        *(f"groups.{group.name}.{place}: {words}" for group in groups for place, words in above_totals(group.limits)),
        *(
            f"{' and '.join(ids)} differ only in case, and each gets a quota; if they are one and the same, keep one"
            for ids in spellings.values()
            if len(ids) > 1
        ),
    )


def _has_limits(record: Record) -> bool:
    return any(dimension.key in record.document for dimension in DIMENSIONS)


def _without_limits(users: Sequence[str]) -> Iterator[str]:
    """Warn about users who have no limits, as after a typing error in the id, or once they have left the roster."""
    if users:
        yield (
            f"users.{users[0]}: has no limits, and no row of a roster or Proxmox group to take them from, so nothing "
            f"is admitted; check the id, give a `tier`, or remove the entry{same_for(users[1:])}"
        )


def top_level_keys() -> dict[str, Reader]:
    return {
        "version": _version,
        "name": names.POLICY,
        courses.SEPARATE: values.boolean,
        courses.BUDGET: section(limit_keys()),
        "defaults": section(record_keys(*PERSONAL)),
        "tiers": named(names.TIER, section(record_keys(*PERSONAL, "tier"))),
        "users": _users,
        "rosters": numbered(roster),
        "projects": named(names.PROJECT, section(project_keys())),
        "proxmox-groups": named(names.GROUP, _proxmox_group),
        "admins": values.listed(names.user),
        "groups": named(names.GROUP, _group),
        "private-storage": _private_storage,
        "private-media": _private_media,
    }


def _read_parts(document: object, top: Place) -> dict[str, Any]:
    if not isinstance(document, Mapping):
        top.report(f"a policy is a mapping with keys such as `users`, not {shown(document)}")
    elif "version" in document:
        # Another version's keys may mean something else, so nothing more is said about them.
        (top / "version").read(_version, document["version"])
    top.raise_problems()
    readers = {key: _unless_empty(reader) for key, reader in top_level_keys().items()}
    # A named policy with `admins: []` says that there are none, and one without the key says nothing.
    admins: dict[str, Any] = {"admins": []} if isinstance(document, Mapping) and document.get("admins") == [] else {}
    return admins | (top.read(section(readers), document) or {})


def _unless_empty(reader: Reader) -> Reader:
    return lambda value, at: None if value in (None, [], {}) else reader(value, at)


def _version(value: object, _at: Place) -> None:
    if value is not None and not is_blank(value) and shown(value) not in ("0", "'0'"):
        raise BadValueError(f"this release reads version 0, not {shown(value)}; upgrade userquota.core, or write 0")


def _users(value: object, at: Place) -> Any:
    keys = record_keys()
    if isinstance(value, Mapping) and all(isinstance(row, Mapping) and "user" in row for row in value.values()):
        value = list(value.values())  # what read_csv yields when it is given `key: user`
    if isinstance(value, list | tuple):
        value = {row.user: row.record for row in read_rows(enumerate(value, 1), at, keys)}
    elif isinstance(value, Mapping):
        value = {user: None if is_blank(spec) else spec for user, spec in value.items()}
    return named(names.user, section(keys))(value, at)


def _proxmox_group(value: object, at: Place) -> Any:
    spec = {"tier": value} if isinstance(value, str | int) else value
    return section(record_keys(*PERSONAL, "vmid-range"))(spec, at)


def _group(value: object, at: Place) -> Any:
    before = len(at.problems)
    layer = section(group_keys())(value, at)
    if layer.keys().isdisjoint((MEMBERS, MEMBER_GROUPS)) and len(at.problems) == before:
        raise BadValueError(
            f"has no `{MEMBERS}`; list the users and projects that share this budget, or give `{MEMBER_GROUPS}`"
        )
    return layer


def _budgets(
    parts: Mapping[str, Any],
    records: Mapping[str, Record],
    account_of: Mapping[str, str],
    group_members: GroupMembers | None,
    top: Place,
) -> tuple[Group, ...]:
    """Resolve `groups` and `budget`, and report conflicts. A user stands for their account in this policy."""
    as_written, groups = [], []
    for name, given in parts.get("groups", {}).items():
        at = top / "groups" / name / MEMBER_GROUPS
        layer = {**given, MEMBERS: [account_of.get(member, member) for member in given.get(MEMBERS, ())]}
        users = (user for group in layer.get(MEMBER_GROUPS, ()) for user in _members(group, group_members, at / group))
        as_written.append(resolve_group(name, layer))
        groups.append(resolve_group(name, layer, (account_of.get(user, user) for user in users)))
        if (count := len(groups[-1].members)) > MOST_ENTRIES:
            at.report(f"have {count} members, and the most is {MOST_ENTRIES}")
    # Only a member who is named needs a record here: a Proxmox group may well hold others.
    report_conflicts(records, as_written, top)
    if budget := parts.get(courses.BUDGET):
        groups.append(resolve_group(parts["name"], budget, records))
    return tuple(groups)


def _check_member_groups(records: Iterable[Record], group_members: GroupMembers, top: Place) -> None:
    """Report each missing group once, however many accounts inherit it."""
    first: dict[tuple[str, str], str] = {}
    for record in records:
        for key in (MEMBER_GROUPS, MANAGER_GROUPS):
            for group in record.document.get(key, ()):
                first.setdefault((key, group), record.account)
    for (key, group), account in first.items():
        if group_members(group) is None:
            (place_of(account, top) / key / group).report(_NO_SUCH_GROUP)


def _members(group: str, group_members: GroupMembers | None, at: Place) -> Iterator[str]:
    if group_members is None:
        at.report("the members of a Proxmox group are known only to the cluster, which is not asked here")
    elif (members := group_members(group)) is None:
        at.report(_NO_SUCH_GROUP)
    else:
        yield from (user for member in members if (user := at.read(names.user, member)))


def _private_storage(value: object, at: Place) -> PrivateStorage:
    before = len(at.problems)
    keys: dict[str, Reader] = {
        "type": values.choice(*DEFAULT_HEADROOM),
        "parent": names.DATASET,
        "nodes": values.listed(names.NODE_NAME),
        HEADROOM: headroom,
        "sparse": values.boolean,
    }
    given = section(keys)(value, at)
    kind = given.get("type", ZFS)
    if kind == CEPH:
        for key in sorted(given.keys() & {"parent", "sparse"}):
            (at / key).report("is for ZFS, and means nothing to Ceph, where each account has a pool; remove it")
    elif "parent" not in given and len(at.problems) == before:
        at.report("has no `parent`; name the dataset that holds the private ones, such as tank/users")
    nodes = tuple(given.get("nodes", ())) or None
    percent = given.get(HEADROOM, DEFAULT_HEADROOM[kind])
    return PrivateStorage(given.get("parent", ""), nodes, percent, given.get("sparse", False), kind)


def _private_media(value: object, at: Place) -> PrivateMedia:
    before = len(at.problems)
    keys: dict[str, Reader] = {
        "path": names.FOLDER,
        "shared": values.boolean,
        "nodes": values.listed(names.NODE_NAME),
        "mountpoint": names.FOLDER,
    }
    given = section(keys)(value, at)
    path, mountpoint = (given.get(key, "").rstrip("/") for key in ("path", "mountpoint"))
    if not path and len(at.problems) == before:
        at.report("has no `path`; name the folder that holds the private ones, such as /mnt/pve/nas/uq")
    elif path and not f"{path}/".startswith(f"{mountpoint}/"):
        (at / "mountpoint").report(f"{mountpoint} does not hold the `path` {path}; name the mount that it is on")
    # Proxmox mounts its network storages there. While one is not mounted, uploads would fill the node's root disk.
    if not mountpoint and path.startswith("/mnt/pve/"):
        mountpoint = "/".join(path.split("/")[:4])
    return PrivateMedia(path, given.get("shared", False), tuple(given.get("nodes", ())) or None, mountpoint or None)


def _check_references(parts: Mapping[str, Any], rosters: Rosters, top: Place) -> None:
    """Report each missing tier or private storage where it is named, and not for every user who inherits it."""
    tiers = parts.get("tiers", {})
    layers = [(top / "defaults", parts.get("defaults", {}))]
    for part in ("tiers", "proxmox-groups", "users", "projects"):
        layers += [(top / part / name, layer) for name, layer in parts.get(part, {}).items()]
    for given, entries in rosters:
        layers += [(top / "rosters" / Path(given[FILE]).name, given), *((entry.at, entry.layer) for entry in entries)]
    for at, layer in layers:
        if not check_size(layer, at):
            top.raise_problems()  # before a huge tier is merged into thousands of records
        if "tier" in layer and layer["tier"] not in tiers:
            hint = suggestion(layer["tier"], tiers) or "; define it under `tiers`"
            (at / "tier").report(f"there is no tier {shown(layer['tier'])}{hint}")
        if PRIVATE_DISK in layer and "private-storage" not in parts:
            (at / PRIVATE_DISK).report("needs a top-level `private-storage`, which says where private datasets live")
        if any(each.get(MEDIA.key) for each in (layer, *layer.get(BOOSTS, ()))) and "private-media" not in parts:
            (at / MEDIA.key).report("needs a top-level `private-media`, which says where the folders live")


def _layers(own: Sequence[Layer], parts: Mapping[str, Any]) -> list[Layer]:
    defaults = parts.get("defaults", {})
    tier = next((layer["tier"] for layer in reversed([defaults, *own]) if "tier" in layer), None)
    return [defaults, parts.get("tiers", {}).get(tier, {}), *own]


def _rows(
    parts: Mapping[str, Any], rosters: Rosters, group_members: GroupMembers | None, top: Place
) -> dict[str, Layer]:
    """Each user's row of a roster, or else their Proxmox group's record.

    One who has two that differ has none, and needs an entry under `users`.
    """
    found: dict[str, list[tuple[Layer, Place]]] = defaultdict(list)
    for given, entries in rosters:
        for user, cells, at, _email in entries:
            found[user].append(({"tier": given["tier"], **cells} if "tier" in given else cells, at))
    enrolled, here = set(found), top / "proxmox-groups"
    for group, layer in parts.get("proxmox-groups", {}).items():
        for user in _members(group, group_members, here / group if group_members else here):
            if user not in enrolled:
                found[user].append((layer, here / group))
    rows = {}
    for user, ((row, first), *others) in found.items():
        differing = [at for layer, at in others if layer != row]
        if user not in parts.get("users", {}):
            group = first.path.removeprefix(f"{here.path}.")
            fault = (
                f"differs from {first.path}"
                if user in enrolled
                else f"{user} is also in {group}, which gives another record"
            )
            for at in differing:
                at.report(f"{fault}; list them under `users`")
        elif differing:
            continue
        rows[user] = row
    return rows
