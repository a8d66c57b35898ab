# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is limited on a workspace host. The footprint of a workspace that is not running has no CPU and no memory."""

from __future__ import annotations

from typing import Any, Final

from .._core.amounts import GIB, MILLI
from .._core.dimensions import MEMORY
from .._core.footprint import Footprint
from .._core.meters import WHOLE, Amounts, Dimension, Meter
from .._core.scopes import capacity_of

CPUS: Final = Dimension(
    "cpus",
    "cpus",
    ("CPU", "CPUs"),
    lambda workspace: {WHOLE: workspace.cores},
    unit=MILLI,
    fractional=True,
)
STORAGE: Final = Dimension(
    "storage",
    "storage-gib",
    ("GiB of storage", "GiB of storage"),
    lambda _workspace: {},  # measured apart, and never reserved
    unit=GIB,
    fractional=True,
)
WORKSPACES: Final = Dimension(
    "workspaces",
    "workspaces",
    ("workspace", "workspaces"),
    lambda workspace: {WHOLE: workspace.instances},
)
RUNNING_WORKSPACES: Final = Dimension(
    "running_workspaces",
    "running-workspaces",
    ("running workspace", "running workspaces"),
    lambda workspace: {WHOLE: int(workspace.cores > 0)},
)

DIMENSIONS: Final = (CPUS, MEMORY, STORAGE, WORKSPACES, RUNNING_WORKSPACES)


def amounts(footprint: Footprint, host: str) -> dict[Meter, int]:
    """A footprint on its owner's meters, and on those of the host's capacity."""
    owner = {Meter(dimension): amount for dimension in DIMENSIONS for amount in dimension.measure(footprint).values()}
    return owner | {Meter(dimension, scope=capacity_of(host)): owner[Meter(dimension)] for dimension in (CPUS, MEMORY)}


def usage_document(used: Amounts) -> dict[str, Any]:
    """Usage as modules return it. Storage that was not measured is None, never 0."""
    document: dict[str, Any] = {each.usage_key: each.figure(used.get(Meter(each), 0)) for each in DIMENSIONS}
    if Meter(STORAGE) not in used:
        document[STORAGE.usage_key] = None
    return document
