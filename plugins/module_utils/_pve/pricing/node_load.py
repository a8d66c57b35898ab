# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What requests add to a node's load, which is the sum of what the node lists for its running guests.

That listing shows a VM's `vcpus` in place of its cores, and no pending change. So a pending change is charged when it
is made, and again when it may take effect.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..._core.amounts import MILLI, excess, largest
from ..._core.capacity import load_on
from ..._core.meters import Amounts
from ..accounting.allocation import Allocation
from ..api import formats
from ..api.cluster import Cluster
from ..api.guests import QEMU
from . import effects
from .request import Request

# Setting one of these anew applies it to a running guest, if that can take it by now.
_HOT_PLUGGED = {"cores", "cpulimit", "memory", "vcpus"}


def listed_load(cluster: Cluster, allocation: Allocation) -> Amounts:
    """What a guest adds to its node's load now."""
    return _loads(cluster, allocation)[0] if allocation.running else {}


def load_growth(
    cluster: Cluster, before: Allocation, states: Sequence[Allocation], requests: Sequence[Request], starts_judged: bool
) -> Amounts:
    """Price one guest's load. Unless `starts_judged`, a stopped one must fit too: a pipeline may start it."""
    applies = any(map(_applies_pending, requests))

    def growth_to(state: Allocation) -> Amounts:
        if state.running and (applies or not before.running):
            return excess(largest(_loads(cluster, state)), listed_load(cluster, before))
        if state.running or not starts_judged:
            return excess(largest(_loads(cluster, state)), largest(_loads(cluster, before)))
        return {}

    # A reboot leaves the guest in the state that it had. In a pipeline, that is a start with nothing to do.
    return largest(map(growth_to, states or ([before] if starts_judged else [])))


def _applies_pending(request: Request) -> bool:
    named = (*request.params, *formats.names(request.params.get("delete", "")))
    starts = effects.RUNNING in request.definition.effect(request).changes and not request.definition.changes_pool
    return starts or not _HOT_PLUGGED.isdisjoint(named)


def _loads(cluster: Cluster, allocation: Allocation) -> list[Amounts]:
    """Give the guest's load with its current config, and then with its pending one."""
    if (guest := allocation.guest) is None:
        return [{}]
    loads = []
    for config, shape in zip(guest.configs, guest.shapes, strict=True):
        vcpus = formats.whole(config["vcpus"], "vcpus") if guest.type == QEMU and config.get("vcpus") else 0
        cores = vcpus * MILLI or shape.cores or cluster.size_of(allocation.node)[0] * MILLI
        loads.append(load_on(allocation.node, cores, shape.memory))
    return loads
