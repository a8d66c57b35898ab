# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The price of some requests: each guest at its highest point while they run in order, less that guest now."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._core.amounts import add, excess, largest
from ..._core.errors import BadRequestError, RefusedError
from ..._core.footprint import VolumeId
from ..._core.meters import Amounts, Dimension
from ..._core.scopes import CAPACITY, PER_GUEST
from ..accounting.allocation import Allocation, is_new
from ..accounting.sizes import size_of
from ..accounting.usage import Accountant
from ..api import volumes
from ..api.formats import FormatError
from ..api.guests import Guest
from .changes import GuestChanges, GuestKey
from .node_load import listed_load, load_growth
from .request import Request


class GuestPrice(NamedTuple):
    """One guest's price. `now` and `growth` have summed meters, those for one guest, and a node's capacity."""

    now: Amounts
    growth: Amounts
    before: Allocation | None = None  # None for plain resources
    states: Sequence[Allocation] = ()  # after each request that changes it
    replaced: bool = False  # it is made anew, and takes less than it will for as long as that lasts
    transferred: bool = False  # it exists, as the first of `states`, and is new only to this account

    @property
    def old(self) -> Guest | None:
        """The guest as the account has it now."""
        return self.before.guest if self.before else None

    @property
    def is_new(self) -> bool:
        return self.old is None and not self.transferred and any(state.guest for state in self.states)


@dataclass(frozen=True)
class Price:
    guests: Mapping[GuestKey, GuestPrice]
    requests: Sequence[Request] = ()
    involved: Collection[int] = ()  # the guests whose tasks show that it is under way
    nodes: Collection[str] = ()
    digests: Mapping[int, str] = field(default_factory=dict)  # of the configs that were priced
    linked: Collection[str] = ()  # the storages that linked clones stay on

    @property
    def growth(self) -> Amounts:
        """The sum of the guests' growth. One guest's shrink pays for no other, since a rival could take that room."""
        return add(summed(guest.growth) for guest in self.guests.values())

    @property
    def steps(self) -> list[tuple[Allocation, Allocation]]:
        """Each state that a guest passes through, beside that guest as it is now."""
        return [(guest.before, state) for guest in self.guests.values() if guest.before for state in guest.states]

    @property
    def new_vmids(self) -> list[int | None]:
        """The VMIDs of the guests that are made. None stands for those whose requests name none."""
        return list(dict.fromkeys(guest.states[0].vmid for guest in self.guests.values() if guest.is_new))

    @property
    def loaded_nodes(self) -> list[str]:
        """The nodes whose load grows."""
        return sorted({meter.scope.node for meter in self.growth if meter.scope.is_a(CAPACITY)})

    def grows(self, dimension: Dimension) -> bool:
        return any(meter.dimension is dimension for meter in self.growth)


def summed(amounts: Amounts) -> Amounts:
    return {meter: amount for meter, amount in amounts.items() if meter.scope != PER_GUEST}


def per_guest(amounts: Amounts) -> Amounts:
    return {meter: amount for meter, amount in amounts.items() if meter.scope == PER_GUEST}


def perform(changes: GuestChanges, request: Request) -> None:
    """Apply one request to the guests as the earlier ones left them."""
    record, pool = changes.accountant.record, request.params.get("pool")
    if record and pool not in (None, record.pool):
        raise RefusedError(f"{record.account}: the request names pool {pool}, but must use {record.pool}")
    changes.known_sizes |= request.sizes
    if request.bulk:
        changes.nodes.update(changes.cluster.online_nodes)
    try:
        creates = request.definition.makes_guest and not request.overwrites
        if request.literal and creates and request.target in changes.cluster.listed:
            # As a re-run it would cost nothing, and then make a whole guest if that one is deleted first.
            raise BadRequestError(f"VM {request.target} already exists")
        request.definition.price(changes, request)
        changes.end_request()
    except FormatError as error:
        raise BadRequestError(str(error)) from error


def price_requests(accountant: Accountant, requests: Sequence[Request], under_way: Collection[int]) -> Price:
    changes = GuestChanges(accountant, under_way)
    for request in requests:
        perform(changes, request)
    counted = _counted_volumes(changes)
    guests = {key: _price_guest(changes, key, counted, requests) for key in changes.before}
    existing = (guest.old for guest in guests.values() if guest.old)
    digests = {old.vmid: old.current["digest"] for old in existing if "digest" in old.current}
    return Price(guests, requests, sorted(changes.involved), sorted(changes.nodes), digests, changes.linked)


def _price_guest(
    changes: GuestChanges, key: GuestKey, counted: Mapping[VolumeId, int], requests: Sequence[Request]
) -> GuestPrice:
    accountant, before, states = changes.accountant, changes.before[key], changes.states.get(key, [])
    on_node = states[0] if key in changes.transferred else before  # a node's capacity counts it whoever pays
    now = add([accountant.summed(before), accountant.per_guest(before), listed_load(changes.cluster, on_node)])

    def growth_to(state: Allocation) -> Amounts:
        takes = accountant.summed(_less_counted(state, before, counted))
        return excess(add([takes, accountant.per_guest(state)]), now)

    starts_judged = all(request.literal for request in requests)  # as every call through the gateway is
    own = [request for request in requests if request.target == key]
    growth = add([largest(map(growth_to, states)), load_growth(changes.cluster, on_node, states, own, starts_judged)])
    return GuestPrice(now, growth, before, states, key in changes.replaced, key in changes.transferred)


def _less_counted(state: Allocation, before: Allocation, counted: Mapping[VolumeId, int]) -> Allocation:
    """Take out the volumes that the account already pays for through another guest."""
    shared = {name: size for name, size in counted.items() if name in state.volumes and name not in before.volumes}
    own = {name: size for name, size in state.volumes.items() if name not in shared}
    return replace(state, volumes=own | excess({name: state.volumes[name] for name in shared}, shared))


def _counted_volumes(changes: GuestChanges) -> Mapping[VolumeId, int]:
    """Of the volumes that the requests touch, those that are in the account's usage now."""
    accountant = changes.accountant
    counted = largest(before.volumes for before in changes.before.values())
    for state in (state for states in changes.states.values() for state in states):
        for name in state.volumes.keys() - counted.keys():
            if not is_new(name) and name.storage in accountant.granted_storages(state.node):
                volume = volumes.find(changes.cluster, name, state.node)
                if volume and (name.storage == accountant.private or volume.owner in accountant.members):
                    counted[name] = size_of(changes.cluster, name, volume, state.node)
    return counted
