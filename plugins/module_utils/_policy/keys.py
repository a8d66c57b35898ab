# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The keys of a record and of a group, each with its reader. Those of limits follow the table of dimensions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._core.amounts import UNLIMITED
from .._core.devices import pci_device
from .._core.dimensions import DIMENSIONS, DISK, PCI
from .._core.meters import Dimension
from .._core.scopes import NODE, PER_GUEST, RUNNING, TOTAL, Scope
from . import names, networks, values
from .leases import LEASE, read_lease
from .places import BadValueError, Place, Reader, named, numbered, section, shown
from .values import MOST_DAYS, NO_LIMIT, Number, listed, or_unlimited

PRIVATE_DISK = "private-disk-gib"
MEMBERS = "members"
MEMBER_GROUPS = "member-groups"
MANAGERS = "managers"
MANAGER_GROUPS = "manager-groups"
MANAGER_BOOSTS = "manager-boosts"
DAYS = "days"
FORMERLY = "formerly"
BOOSTS = "boosts"
CONTACT = "contact"
GRACE_DAYS = "grace-days"
PERSONAL = ("pool", FORMERLY)  # what no two accounts can share
GATED = "gated"
ACCESS = ("self-service", GATED)


def item_name(dimension: Dimension) -> names.Name:
    return {DISK: names.STORAGE, PCI: names.DEVICE}.get(dimension, names.ITEM)


def is_allow_list(dimension: Dimension) -> bool:
    """Whether its items can be listed without figures: all are allowed until some are listed."""
    return dimension.itemised and dimension.absent is UNLIMITED


def dimensions_in(scope: Scope) -> list[Dimension]:
    return [d for d in DIMENSIONS if scope == TOTAL or (scope in d.scopes and not d.nested)]


def _items(dimension: Dimension, figure: Reader) -> Reader:
    return named(lambda key, at: pci_device(item_name(dimension)(key, at)), figure)


def _itemised(dimension: Dimension, scope: Scope) -> Reader:
    name, figure = item_name(dimension), values.limit(dimension)
    items = _items(dimension, figure)

    def read(value: object, at: Place) -> Any:
        if isinstance(value, Mapping):
            return items(value, at)
        if scope == PER_GUEST or values.is_word(value, NO_LIMIT, "0") or (type(value) is int and value == 0):
            return figure(value, at)
        if is_allow_list(dimension) and (isinstance(value, list | tuple) or _is_list_of_names(value)):
            return listed(name)(value, at)
        raise BadValueError(
            f"must give a limit for each {name.kind}, as in {{NAME: 2}} or a column {dimension.key}.NAME, "
            f"not {shown(value)}"
        )

    return read


def _is_list_of_names(value: object) -> bool:
    return isinstance(value, str) and any(character.isalpha() for character in value)


def _nested(dimension: Dimension) -> Reader:
    figure = values.limit(dimension)
    by_scope = section({scope.kind: figure for scope in (TOTAL, *dimension.scopes)})

    def read(value: object, at: Place) -> Any:
        return (by_scope(value, at) or None) if isinstance(value, Mapping) else {TOTAL.kind: figure(value, at)}

    return read


def _dimension(dimension: Dimension, scope: Scope) -> Reader:
    if dimension.nested:
        return _nested(dimension)
    return _itemised(dimension, scope) if dimension.itemised else values.limit(dimension)


def _dimension_keys(scope: Scope) -> dict[str, Reader]:
    return {dimension.key: _dimension(dimension, scope) for dimension in dimensions_in(scope)}


def _pool(value: object, at: Place) -> str:
    pool = names.POOL(value, at)
    if names.is_reserved(pool):
        raise BadValueError(f"{pool} is reserved: uq and the pools beneath it hold the cluster's own state")
    return pool


def limit_keys() -> dict[str, Reader]:
    return {
        **_dimension_keys(TOTAL),
        "nodes": or_unlimited(named(names.NODE_NAME, or_unlimited(section(_dimension_keys(NODE))))),
        PER_GUEST.kind: or_unlimited(section(_dimension_keys(PER_GUEST))),
        RUNNING.kind: or_unlimited(section(_dimension_keys(RUNNING))),
    }


def _amount_keys() -> dict[str, Reader]:
    """The amounts that a boost can add. It adds to totals, so it has no scopes, allow-lists or `unlimited`."""

    def amount(dimension: Dimension) -> Reader:
        figure = values.amount(dimension)
        if dimension.nested:
            total = section({TOTAL.kind: figure})
            return lambda value, at: total(value if isinstance(value, Mapping) else {TOTAL.kind: value}, at)
        return _items(dimension, figure) if dimension.itemised else figure

    return {
        **{dimension.key: amount(dimension) for dimension in DIMENSIONS if not is_allow_list(dimension)},
        PRIVATE_DISK: values.amount(DISK),
    }


def boost_keys() -> dict[str, Reader]:
    return {"from": values.day, "until": values.day, "reason": names.REASON, **_amount_keys()}


def manager_boost_keys() -> dict[str, Reader]:
    return {DAYS: Number("a number of days", least=1, most=MOST_DAYS), **_amount_keys()}


def read_boost(value: object, at: Place) -> dict[str, Any]:
    before = len(at.problems)
    boost: dict[str, Any] = section(boost_keys())(value, at)
    if len(at.problems) > before:
        return {}
    if "until" not in boost:
        raise BadValueError("has no `until`; give the boost's last day, or raise the limit itself")
    if boost.get("from", "") > boost["until"]:
        raise BadValueError(f"starts on {boost['from']}, after its last day {boost['until']}")
    if not any(boost[key] for key in boost.keys() - {"from", "until", "reason"}):
        raise BadValueError("adds nothing; give an amount, such as `cores: 8`")
    return boost


def group_keys() -> dict[str, Reader]:
    return {MEMBERS: listed(names.member), MEMBER_GROUPS: listed(names.GROUP), **limit_keys()}


def project_keys() -> dict[str, Reader]:
    members = {MEMBERS: listed(names.user), MEMBER_GROUPS: listed(names.GROUP)}
    return {**members, **record_keys(), FORMERLY: names.project_account}


def record_keys(*without: str) -> dict[str, Reader]:
    """Each key of a record with its reader. Those named in `without` are refused as misplaced."""
    readers: dict[str, Reader] = {
        "pool": _pool,
        "tier": names.TIER,
        FORMERLY: names.user,
        **limit_keys(),
        PRIVATE_DISK: values.limit(DISK),
        "allowed-nodes": or_unlimited(listed(names.NODE_NAME)),
        "allowed-storages": or_unlimited(listed(names.STORAGE)),
        "allowed-bridges": or_unlimited(listed(networks.entry)),
        "vmid-range": or_unlimited(values.vmid_range),
        "media-storages": listed(names.STORAGE),
        "upload-storages": listed(names.STORAGE),
        "backup-storages": listed(names.STORAGE),
        "templates": listed(values.VMID),
        "migrate": values.boolean,
        "expires": values.last_day,
        GRACE_DAYS: Number("a number of days", most=MOST_DAYS),
        LEASE: read_lease,
        BOOSTS: numbered(read_boost),
        MANAGERS: listed(names.user),
        MANAGER_GROUPS: listed(names.GROUP),
        MANAGER_BOOSTS: section(manager_boost_keys()),
        CONTACT: names.CONTACT,
        "access": values.choice(*ACCESS),
    }
    return {**readers, **dict.fromkeys(without, _misplaced)}


def _misplaced(_value: object, _at: Place) -> None:
    raise BadValueError("cannot be given here; put it in a user's own record")
