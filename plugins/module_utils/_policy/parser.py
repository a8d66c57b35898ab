# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From a policy document, as YAML or inventory yields it, to a resolved policy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from . import names, values
from .conflicts import report_conflicts
from .keys import PRIVATE_DISK, group_keys, record_keys
from .limits import above_totals
from .model import Group, Policy, PrivateStorage, Record
from .places import MOST_ENTRIES, BadValueError, Place, Reader, is_blank, named, section, shown, suggestion
from .records import Layer, check_size, record_warnings, resolve_group, resolve_record
from .roster import roster_records

HEADROOM = "headroom-percent"
MOST_HEADROOM = 1000

GroupMembers: TypeAlias = Callable[[str], Sequence[str] | None]  # None for a group that does not exist


def parse_policy(document: object, group_members: GroupMembers | None = None) -> Policy:
    """Raises PolicyError with every problem at once."""
    top = Place()
    parts = _read_parts(document, top)
    _check_references(parts, top)
    users = {**_group_users(parts, group_members, top / "proxmox-groups"), **parts.get("users", {})}
    if len(users) > MOST_ENTRIES:
        (top / "users").report(f"with the Proxmox groups there are {len(users)}, and the most is {MOST_ENTRIES}")
        top.raise_problems()
    records = {user: resolve_record(user, _layers(own, parts), top / "users" / user) for user, own in users.items()}
    groups = tuple(resolve_group(name, layer) for name, layer in parts.get("groups", {}).items())
    report_conflicts(records, groups, top)
    top.raise_problems()
    if private := parts.get("private-storage"):
        records = {user: with_headroom(record, private.headroom_percent) for user, record in records.items()}
    return Policy(
        records=dict(sorted(records.items())),
        admins=tuple(parts.get("admins", ())),
        groups=groups,
        private_storage=private,
        warnings=policy_warnings(records.values(), groups),
    )


def parse_record(user: object, spec: object) -> Record:
    """A record on its own: it has no tier to start from, and its private storage must exist already."""
    top = Place("users")
    at = top / user
    name = at.read(names.USER, user)
    layer = at.read(section(record_keys()), spec) or {}
    if "tier" in layer:
        (at / "tier").report("a record on its own has no tiers to start from; give a whole policy")
    record = resolve_record(name or "unnamed@pve", [layer], at)
    top.raise_problems()
    return record


def with_headroom(record: Record, percent: float) -> Record:
    return replace(record, headroom_percent=percent) if record.private_storage else record


def policy_warnings(records: Iterable[Record], groups: Iterable[Group] = ()) -> tuple[str, ...]:
    """A tier's flaw is one warning, however many users have it."""
    users: dict[tuple[str, str], list[str]] = defaultdict(list)
    for record in records:
        for warning in record_warnings(record):
            users[warning].append(record.account)
    return (
        *(
            f"users.{first}.{place}: {words}" + (f" (the same for {len(others)} more)" if others else "")
            for (place, words), (first, *others) in users.items()
        ),
        *(f"groups.{group.name}.{place}: {words}" for group in groups for place, words in above_totals(group.limits)),
    )


def top_level_keys() -> dict[str, Reader]:
    return {
        "version": _version,
        "defaults": section(record_keys("pool")),
        "tiers": named(names.TIER, section(record_keys("pool", "tier"))),
        "users": _users,
        "proxmox-groups": named(names.GROUP, _proxmox_group),
        "admins": values.listed(names.USER),
        "groups": named(names.GROUP, _group),
        "private-storage": _private_storage,
    }


def _read_parts(document: object, top: Place) -> dict[str, Any]:
    if not isinstance(document, Mapping):
        top.report(f"a policy is a mapping with keys such as `users`, not {shown(document)}")
    elif "version" in document:
        # Another version's keys may mean something else, so nothing more is said about them.
        (top / "version").read(_version, document["version"])
    top.raise_problems()
    readers = {key: _unless_empty(reader) for key, reader in top_level_keys().items()}
    return top.read(section(readers), document) or {}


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
        value = roster_records(value, at, keys)
    elif isinstance(value, Mapping):
        value = {user: None if is_blank(spec) else spec for user, spec in value.items()}
    return named(names.USER, section(keys))(value, at)


def _proxmox_group(value: object, at: Place) -> Any:
    spec = {"tier": value} if isinstance(value, str | int) else value
    return section(record_keys("pool", "vmid-range"))(spec, at)


def _group(value: object, at: Place) -> Any:
    before = len(at.problems)
    layer = section(group_keys())(value, at)
    if "members" not in layer and len(at.problems) == before:
        raise BadValueError("has no `members`; list the users who share this budget")
    return layer


def headroom(value: object, _at: Place) -> float:
    return values.number(value, "a number", most=MOST_HEADROOM, fractional=True)


def _private_storage(value: object, at: Place) -> PrivateStorage:
    before = len(at.problems)
    keys: dict[str, Reader] = {
        "parent": names.DATASET,
        "nodes": values.listed(names.NODE_NAME),
        HEADROOM: headroom,
        "sparse": values.boolean,
    }
    given = section(keys)(value, at)
    if "parent" not in given and len(at.problems) == before:
        at.report("has no `parent`; name the dataset that holds the private ones, such as tank/users")
    nodes = tuple(given.get("nodes", ())) or None
    return PrivateStorage(given.get("parent", ""), nodes, given.get(HEADROOM, 0), given.get("sparse", False))


def _check_references(parts: Mapping[str, Any], top: Place) -> None:
    """Each is reported where it is written, not for every user who inherits it."""
    tiers = parts.get("tiers", {})
    layers = [(top / "defaults", parts.get("defaults", {}))]
    for part in ("tiers", "proxmox-groups", "users"):
        layers += [(top / part / name, layer) for name, layer in parts.get(part, {}).items()]
    for at, layer in layers:
        if not check_size(layer, at):
            top.raise_problems()  # before a huge tier is merged into thousands of records
        if "tier" in layer and layer["tier"] not in tiers:
            hint = suggestion(layer["tier"], tiers) or "; define it under `tiers`"
            (at / "tier").report(f"there is no tier {shown(layer['tier'])}{hint}")
        if PRIVATE_DISK in layer and "private-storage" not in parts:
            (at / PRIVATE_DISK).report("needs a top-level `private-storage`, which says where private datasets live")


def _layers(own: Layer, parts: Mapping[str, Any]) -> list[Layer]:
    defaults = parts.get("defaults", {})
    return [defaults, parts.get("tiers", {}).get(own.get("tier", defaults.get("tier")), {}), own]


def _group_users(parts: Mapping[str, Any], group_members: GroupMembers | None, at: Place) -> dict[str, Layer]:
    """The members of Proxmox groups who have no record under `users`."""
    groups = parts.get("proxmox-groups", {})
    if group_members is None:
        if groups:
            at.report("the members of a Proxmox group are known only to the cluster, which is not asked here")
        return {}
    sources: dict[str, str] = {}
    for group, layer in groups.items():
        members = group_members(group)
        if members is None:
            (at / group).report("the cluster has no such group; create it, or sync the realm first")
        for member in members or ():
            user = (at / group).read(names.USER, member)
            if user and user not in parts.get("users", {}) and groups[sources.setdefault(user, group)] != layer:
                (at / group).report(
                    f"{user} is also in {sources[user]}, which gives another record; list them under `users`"
                )
    return {user: groups[group] for user, group in sources.items()}
