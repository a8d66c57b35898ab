# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Merge defaults, a tier and an account's own keys into one record."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import reduce
from typing import Any, TypeAlias

from .._core.dimensions import DIMENSIONS, DISK
from .._core.meters import Limits
from . import names
from .keys import (
    BOOSTS,
    DAYS,
    FORMERLY,
    GATED,
    GRACE_DAYS,
    MANAGER_BOOSTS,
    MANAGER_GROUPS,
    MANAGERS,
    MEMBER_GROUPS,
    MEMBERS,
    PERSONAL,
    PRIVATE_DISK,
)
from .limits import above_totals, boost_amounts, named_limits, record_limits
from .model import Boost, Group, ManagerBoosts, Pins, Record
from .places import Place
from .values import NO_LIMIT

LONGEST_RECORD = 8192  # characters of compact JSON

Layer: TypeAlias = Mapping[str, Any]  # checked keys in their canonical spelling


def resolve_record(account: str, layers: Sequence[Layer], at: Place) -> Record:
    """Merge layers into a record; later ones win. After a problem it is only good for finding further problems."""
    personal = {key: layer[key] for layer in layers for key in PERSONAL if key in layer}
    pool = personal.get("pool") or names.default_pool(account)
    if not names.POOL.matches(pool):
        at.report(f"the name {names.login(account)} has characters outside A-Za-z0-9._-; give this user a `pool`")
    if FORMERLY in personal and "pool" not in personal:
        usual = names.default_pool(personal[FORMERLY])
        (at / FORMERLY).report(f"needs a `pool`, since pools cannot be renamed; name the old one, by default {usual}")
    merged: Layer = reduce(_merged, _with_private_disks(layers, pool), {})
    document = _settled(merged)
    if BOOSTS in document:
        document[BOOSTS] = [_settled_boost(each, pool) for each in document[BOOSTS]]
    if MANAGER_BOOSTS in document:
        document[MANAGER_BOOSTS] = _settled_boost(document[MANAGER_BOOSTS], pool)
    if not check_size(document, at):
        document = {}
    _check_private_disk(pool, layers, document, at)
    low_high = document.get("vmid-range")
    cap = document.get(MANAGER_BOOSTS, {})
    return Record(
        account=account,
        pool=pool,
        limits=record_limits(document),
        document=document,
        storages=tuple(dict.fromkeys(_storages(document, *document.get(BOOSTS, ()), cap))),
        pins=Pins(
            nodes=_pin(document, "allowed-nodes"),
            storages=_pin(document, "allowed-storages"),
            bridges=_pin(document, "allowed-bridges"),
            vmids=range(low_high[0], low_high[1] + 1) if low_high else None,
        ),
        gated=document.get("access") == GATED,
        expires=date.fromisoformat(document["expires"]) if "expires" in document else None,
        templates=tuple(document.get("templates", ())),
        members=tuple(document.get(MEMBERS, ())),
        member_groups=tuple(document.get(MEMBER_GROUPS, ())),
        boosts=tuple(map(_boost, document.get(BOOSTS, ()))),
        managers=tuple(document.get(MANAGERS, ())),
        manager_groups=tuple(document.get(MANAGER_GROUPS, ())),
        manager_boosts=ManagerBoosts(boost_amounts(cap), cap.get(DAYS, ManagerBoosts.days)),
        grace_days=document.get(GRACE_DAYS, 0),
        tier=merged.get("tier"),
        formerly=merged.get(FORMERLY),
    )


def resolve_group(name: str, layer: Layer, through_groups: Iterable[str] = ()) -> Group:
    document = {key: value for key, value in _settled(layer).items() if key not in (MEMBERS, MEMBER_GROUPS)}
    members = tuple(sorted({*layer.get(MEMBERS, ()), *through_groups}))
    return Group(name, members, Limits(named_limits(document)), document)


def check_size(layer: Layer, at: Place) -> bool:
    length = len(json.dumps(layer, separators=(",", ":")))
    if length > LONGEST_RECORD:
        at.report(f"takes {length} characters as JSON, and the most for a record is {LONGEST_RECORD}")
    return length <= LONGEST_RECORD


def record_warnings(record: Record) -> Iterator[tuple[str, str]]:
    """The place within the record, and the words, for each grant that can never be used."""
    yield from above_totals(record.limits)
    for storage in record.storages:
        if record.pins.storages is not None and storage not in (*record.pins.storages, record.private_storage):
            yield "allowed-storages", f"leaves out {storage}, so the room that `{DISK.key}` gives there cannot be used"


def _merged(below: Layer, above: Layer) -> dict[str, Any]:
    """Merge two layers: mappings key by key, while anything else replaces what is below it."""
    merged = dict(below)
    for key, value in above.items():
        both = isinstance(value, Mapping) and isinstance(below.get(key), Mapping)
        merged[key] = dict(sorted(_merged(below[key], value).items())) if both else value
    return merged


def _settled(layer: Layer) -> dict[str, Any]:
    """Drop what only served the merge: `unlimited` in place of a pin or a section lifts it."""
    limits = {dimension.key for dimension in DIMENSIONS}
    document = {key: value for key, value in layer.items() if key not in ("pool", "tier", FORMERLY, PRIVATE_DISK)}
    for key in (BOOSTS, GRACE_DAYS):
        if not document.get(key):
            document.pop(key, None)
    if isinstance(nodes := document.get("nodes"), Mapping):
        document["nodes"] = {node: section for node, section in nodes.items() if section not in (NO_LIMIT, {})}
    return {key: value for key, value in document.items() if key in limits or value not in (NO_LIMIT, {})}


def resolve_boost(boost: Layer, pool: str) -> Boost:
    return _boost(_settled_boost(boost, pool))


def _settled_boost(boost: Layer, pool: str) -> dict[str, Any]:
    return _settled(reduce(_merged, _with_private_disks([boost], pool)))


def _with_private_disks(layers: Sequence[Layer], pool: str) -> Iterator[Layer]:
    for layer in layers:
        yield layer
        if PRIVATE_DISK in layer:
            yield {DISK.key: {pool: layer[PRIVATE_DISK]}}


def _check_private_disk(pool: str, layers: Sequence[Layer], document: Layer, at: Place) -> None:
    disks = [layer[DISK.key] for layer in layers if DISK.key in layer]
    here = at / PRIVATE_DISK
    if disks[-1:] == [NO_LIMIT] and any(PRIVATE_DISK in layer for layer in layers):
        here.report(f"cannot go with `{DISK.key}: {NO_LIMIT}`; name each storage under `{DISK.key}`")
    for layer in layers:
        if PRIVATE_DISK in layer and isinstance(layer.get(DISK.key), Mapping) and pool in layer[DISK.key]:
            here.report(f"is given twice, also as {DISK.key}.{pool}; keep one")
    disk = document.get(DISK.key)
    if not isinstance(disk, Mapping) or pool not in disk:
        for key, boosts in ((BOOSTS, document.get(BOOSTS, ())), (MANAGER_BOOSTS, [document.get(MANAGER_BOOSTS, {})])):
            if pool in _storages(*boosts):
                (at / key).report(f"adds to the private storage, which this record lacks; give it `{PRIVATE_DISK}`")
        return
    if disk[pool] == 0:
        here.report(f"the private storage {pool} cannot have size 0, which would be no quota at all; give it a size")
    if names.POOL.matches(pool) and not names.STORAGE.matches(pool):
        here.report(f"the storage is named after the pool, and {pool} is no legal storage id; give another `pool`")


def _storages(*sections: Layer) -> Iterator[str]:
    """List the storages that these give room on. A size of 0 takes back a tier's storage, and with it the grant."""
    for section in sections:
        if isinstance(disk := section.get(DISK.key), Mapping):
            yield from (storage for storage, size in disk.items() if size)


def _boost(boost: Layer) -> Boost:
    first = date.fromisoformat(boost["from"]) if "from" in boost else date.min
    return Boost(first, date.fromisoformat(boost["until"]), boost_amounts(boost), boost.get("reason", ""))


def _pin(document: Layer, key: str) -> tuple[str, ...] | None:
    return tuple(document[key]) if key in document else None
