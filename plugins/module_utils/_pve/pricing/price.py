# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The price of a request: the guests after it, less the guests now."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.amounts import add, excess, largest
from ..._core.dimensions import BACKUPS, CORES, MEMORY
from ..._core.errors import QuotaError
from ..._core.holds import Claim, claim_for
from ..._core.meters import Amounts, Meter
from ..._core.scopes import capacity_of, on_node
from ..accounting.allocation import Allocation, each_volume_once, is_new
from ..accounting.usage import Accountant
from .changes import GuestChanges
from .operations import PERFORM
from .request import Request

_MAKING = ("create", "clone", "restore")


class Change(NamedTuple):
    before: Allocation
    after: Allocation


@dataclass(frozen=True)
class Price:
    growth: Amounts
    claim: Claim
    per_guest: Sequence[tuple[Amounts, Amounts]] = ()  # of each guest: what it has, and its growth
    changes: Sequence[Change] = ()
    involved: Collection[int] = ()  # the guests whose tasks show that it is under way
    nodes: Collection[str] = ()
    target: int | None = None
    replaces: bool = False  # a guest is made anew, and takes less than it will for as long as that lasts

    @property
    def backs_up(self) -> bool:
        return Meter(BACKUPS) in self.growth

    @property
    def needs_hold(self) -> bool:
        return bool(self.growth) or self.replaces


def on_capacity(amounts: Amounts, node: str) -> Amounts:
    """What stands on a node, as it weighs on that node's capacity."""
    return {
        Meter(dimension, scope=capacity_of(node)): amount
        for dimension in (CORES, MEMORY)
        if (amount := amounts.get(Meter(dimension, scope=on_node(node))))
    }


def price_requests(accountant: Accountant, user: str, requests: Sequence[Request], under_way: Collection[int]) -> Price:
    scene = GuestChanges(accountant, under_way)
    for request in requests:
        pool = request.params.get("pool")
        if accountant.record and pool not in (None, accountant.record.pool):
            raise QuotaError(f"{user}: the request names pool {pool}, but must use {accountant.record.pool}")
        PERFORM[request.operation](scene, request)
    changes = [Change(scene.before[vmid], after) for vmid, after in scene.after.items()]

    def total(allocations: list[Allocation]) -> Amounts:
        return add(map(accountant.summed, each_volume_once(allocations)))

    before = total([*scene.before.values(), *_counted_elsewhere(scene)])
    after = total(list(scene.after.values()))
    growth = add([excess(after, before), *(_capacity_growth(accountant, change) for change in changes)])
    per_guest = [
        (now := accountant.per_guest(change.before), excess(accountant.per_guest(change.after), now))
        for change in changes
    ]
    target = requests[-1].target if requests else None
    claim = claim_for(user, growth)
    if target and len(changes) == 1 and requests[0].operation in _MAKING:
        was = changes[0].before
        running = on_capacity(before, was.node) if was.running else {}
        # Its whole size, not only what grows: a guest that is being replaced takes nothing for a while.
        claim = Claim(user, largest([after, claim_for(user, growth, str(target), running).amounts]), str(target))
    return Price(growth, claim, per_guest, changes, sorted(scene.involved), sorted(scene.nodes), target, scene.replaces)


def _counted_elsewhere(scene: GuestChanges) -> Iterator[Allocation]:
    """A volume that the user is already charged for costs nothing more when a second guest attaches it."""
    accountant, cluster = scene.accountant, scene.cluster
    for vmid, after in scene.after.items():
        for name, size in after.volumes.items():
            granted = name.storage in accountant.granted_storages(after.node)
            if granted and not is_new(name) and name not in scene.before[vmid].volumes:
                volume = cluster.volumes(name.storage, after.node).get(name)
                if volume and (name.storage == accountant.private or volume.owner in accountant.members):
                    yield Allocation(volume.owner, after.node, volumes={name: min(size, volume.size or 0)})


def _capacity_growth(accountant: Accountant, change: Change) -> Amounts:
    """A guest that starts brings all of its size. One that is made, moved in or grown brings its growth."""
    before, after = change
    starts = after.running and not before.running
    had = {} if starts else on_capacity(accountant.summed(before), after.node)
    return excess(on_capacity(accountant.summed(after), after.node), had)
