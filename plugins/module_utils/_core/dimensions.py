# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The table of dimensions. Parsing, publishing, accounting, admission and reports all follow it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any, Final, TypeAlias

from .amounts import GIB, MIB, MILLI, UNLIMITED, add
from .devices import pci_device
from .footprint import Footprint
from .meters import WHOLE, Amounts, Dimension, Meter
from .scopes import NODE, ONBOOT, PER_GUEST, RUNNING, TOTAL, Scope, on_node

CORES: Final = Dimension(
    "cores",
    "cores",
    ("core", "cores"),
    lambda guest: {WHOLE: guest.cores},
    unit=MILLI,
    scopes=(NODE, PER_GUEST, RUNNING),
)
MEMORY: Final = Dimension(
    "memory",
    "memory-mib",
    ("MiB of memory", "MiB of memory"),
    lambda guest: {WHOLE: guest.memory},
    unit=MIB,
    scopes=(NODE, PER_GUEST, RUNNING),
)
INSTANCES: Final = Dimension(
    "instances",
    "instances",
    ("guest", "guests"),
    lambda guest: {WHOLE: guest.instances},
    scopes=(NODE, RUNNING),
)
DISK: Final = Dimension(
    "disk",
    "disk-gib",
    ("GiB on storage {}", "GiB on storage {}"),
    lambda guest: add({volume.storage: size} for volume, size in guest.volumes.items()),
    unit=GIB,
    fractional=True,
    itemised=True,
    scopes=(NODE, PER_GUEST),
    cumulative=True,
)
SWAP: Final = Dimension(
    "swap",
    "swap-mib",
    ("MiB of swap", "MiB of swap"),
    lambda guest: {WHOLE: guest.swap},
    unit=MIB,
    absent=UNLIMITED,
)
NET_RATE: Final = Dimension(
    "net-rate",
    "net-rate",
    ("MB/s of network rate", "MB/s of network rate"),
    lambda guest: {WHOLE: sum(nic.rate for nic in guest.nics)},
    unit=1_000_000,
    fractional=True,
    absent=UNLIMITED,
    cumulative=True,
)
CPU_TYPES: Final = Dimension(
    "cpu-types",
    "cpu-types",
    ("guest with CPU type {}", "guests with CPU type {}"),
    lambda guest: {guest.cpu_model: 1} if guest.cpu_model else {},
    itemised=True,
    absent=UNLIMITED,
)
PCI: Final = Dimension(
    "pci",
    "pci",
    ("PCI device {}", "PCI devices {}"),
    lambda guest: Counter(guest.devices),
    itemised=True,
    canonical=pci_device,
    scopes=(NODE, RUNNING),
    cumulative=True,
)
BACKUPS: Final = Dimension(
    "backups",
    "backups",
    ("backup", "backups"),
    lambda guest: {WHOLE: guest.backups},
    scopes=(PER_GUEST,),
    nested=True,
    on_demand=True,
    cumulative=True,
)
SNAPSHOTS: Final = Dimension(
    "snapshots",
    "snapshots",
    ("snapshot", "snapshots"),
    lambda guest: {WHOLE: guest.snapshots},
    absent=UNLIMITED,
    scopes=(PER_GUEST,),
    nested=True,
    on_demand=True,
    cumulative=True,
)
MEDIA: Final = Dimension(
    "private-media",
    "private-media-gib",
    ("GiB of ISO images and templates", "GiB of ISO images and templates"),
    lambda files: {WHOLE: files.media},
    unit=GIB,
    fractional=True,
    scopes=(),
    on_demand=True,
    cumulative=True,
)

DIMENSIONS: Final = [CORES, MEMORY, INSTANCES, DISK, SWAP, NET_RATE, CPU_TYPES, PCI, BACKUPS, SNAPSHOTS, MEDIA]
BY_NAME: Final = {dimension.name: dimension for dimension in DIMENSIONS}


# A dimension, an item of it, and an amount.
Measure: TypeAlias = tuple[Dimension, str, int]


def _is_counted(dimension: Dimension, scope: Scope) -> bool:
    kind = RUNNING if scope == ONBOOT else Scope(scope.kind)
    return kind == TOTAL or kind in dimension.scopes


def on_summed_meters(
    measures: Iterable[Measure], node: str | None, running: bool, onboot: bool = False
) -> dict[Meter, int]:
    """Each amount on the meters that add up over guests."""
    scopes = {TOTAL: True, on_node(node or ""): node, RUNNING: running, ONBOOT: onboot}
    within = [scope for scope, applies in scopes.items() if applies]
    return add(
        {Meter(dimension, item, scope): amount for scope in within if _is_counted(dimension, scope)}
        for dimension, item, amount in measures
        if amount
    )


def on_guest_meters(measures: Iterable[Measure]) -> dict[Meter, int]:
    """Each amount on the meters that bound a single guest."""
    return add(
        {Meter(dimension, item, PER_GUEST): amount, Meter(dimension, WHOLE, PER_GUEST): amount}
        for dimension, item, amount in measures
        if amount and PER_GUEST in dimension.scopes
    )


def _measures(footprint: Footprint) -> Iterable[Measure]:
    for dimension in DIMENSIONS:
        for item, amount in dimension.measure(footprint).items():
            yield dimension, item, amount


def summed_amounts(footprint: Footprint, node: str | None, running: bool) -> dict[Meter, int]:
    return on_summed_meters(_measures(footprint), node, running, footprint.onboot)


def guest_amounts(footprint: Footprint) -> dict[Meter, int]:
    return on_guest_meters(_measures(footprint))


def usage_document(used: Amounts) -> dict[str, Any]:
    """Usage as modules return it: the totals, then `nodes`, `running` and `onboot` in the same shape."""

    def within(scope: Scope) -> dict[str, Any]:
        dimensions = [each for each in DIMENSIONS if _is_counted(each, scope)]
        document: dict[str, Any] = {dimension.usage_key: {} if dimension.itemised else 0 for dimension in dimensions}
        for (dimension, item, where), amount in used.items():
            if where == scope and dimension.itemised:
                document[dimension.usage_key][item] = dimension.figure(amount)
            elif where == scope:
                document[dimension.usage_key] = dimension.figure(amount)
        return document

    nodes = sorted({meter.scope for meter in used if meter.scope.is_a(NODE)})
    return {
        **within(TOTAL),
        "nodes": {scope.node: within(scope) for scope in nodes},
        "running": within(RUNNING),
        "onboot": within(ONBOOT),
    }
