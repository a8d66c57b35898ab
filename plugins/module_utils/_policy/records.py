# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Merge defaults, a tier and a user's own keys into one record."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import reduce
from typing import Any, TypeAlias

from .._core.dimensions import DIMENSIONS, DISK
from . import names
from .keys import GATED, PRIVATE_DISK
from .limits import above_totals, group_limits, record_limits
from .model import Group, Pins, Record
from .places import Place
from .values import NO_LIMIT

LONGEST_RECORD = 8192  # characters of compact JSON

Layer: TypeAlias = Mapping[str, Any]  # checked keys in their canonical spelling


def resolve_record(user: str, layers: Sequence[Layer], at: Place) -> Record:
    """Later layers win. After a problem the record is only good for finding further problems."""
    pool = layers[-1].get("pool") or names.default_pool(user)
    if not names.POOL.matches(pool):
        at.report(f"the name {names.login(user)} has characters outside A-Za-z0-9._-; give this user a `pool`")
    document = _settled(reduce(_merged, _with_private_disks(layers, pool), {}))
    if not check_size(document, at):
        document = {}
    _check_private_disk(pool, layers, document, at)
    disk = document.get(DISK.key)
    low_high = document.get("vmid-range")
    return Record(
        account=user,
        pool=pool,
        limits=record_limits(document),
        document=document,
        # A size of 0 takes back a tier's storage, and with it the grant.
        storages=tuple(storage for storage, size in disk.items() if size) if isinstance(disk, Mapping) else (),
        pins=Pins(
            nodes=_pin(document, "allowed-nodes"),
            storages=_pin(document, "allowed-storages"),
            bridges=_pin(document, "allowed-bridges"),
            vmids=range(low_high[0], low_high[1] + 1) if low_high else None,
        ),
        gated=document.get("access") == GATED,
        expires=date.fromisoformat(document["expires"]) if "expires" in document else None,
        media_storages=tuple(document.get("media-storages", ())),
        templates=tuple(document.get("templates", ())),
    )


def resolve_group(name: str, layer: Layer) -> Group:
    document = _settled(layer)
    members = tuple(document.pop("members", ()))
    return Group(name, members, group_limits(document), document)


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
    """Two mappings merge key by key. Anything else replaces what is below it."""
    merged = dict(below)
    for key, value in above.items():
        both = isinstance(value, Mapping) and isinstance(below.get(key), Mapping)
        merged[key] = dict(sorted(_merged(below[key], value).items())) if both else value
    return merged


def _settled(layer: Layer) -> dict[str, Any]:
    """Drop what only served the merge: `unlimited` in place of a pin or a section lifts it."""
    limits = {dimension.key for dimension in DIMENSIONS}
    document = {key: value for key, value in layer.items() if key not in ("pool", "tier", PRIVATE_DISK)}
    if isinstance(nodes := document.get("nodes"), Mapping):
        document["nodes"] = {node: section for node, section in nodes.items() if section not in (NO_LIMIT, {})}
    return {key: value for key, value in document.items() if key in limits or value not in (NO_LIMIT, {})}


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
        return
    if disk[pool] == 0:
        here.report(f"the private storage {pool} cannot have size 0, since ZFS has no such quota; give it a size")
    if names.POOL.matches(pool) and not names.STORAGE.matches(pool):
        here.report(f"the storage is named after the pool, and {pool} is no legal storage id; give another `pool`")


def _pin(document: Layer, key: str) -> tuple[str, ...] | None:
    return tuple(document[key]) if key in document else None
