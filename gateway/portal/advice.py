# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which steps to advise: the least destructive that free room where it is short, and that this caller can take."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import Final, NamedTuple

from ...plugins.module_utils._core.amounts import UNLIMITED, add, excess
from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._core.meters import Amounts, Meter
from ...plugins.module_utils._core.scopes import PER_GUEST
from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._pve.accounting.allocation import Allocation
from ...plugins.module_utils._pve.accounting.usage import Accountant
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.pricing.node_load import listed_load
from ..admission.callers import Caller
from .standing import Standing
from .steps import GuestSteps, Harm, Remedy

MOST_ADVICE: Final = 3
ALL_BUT_FULL: Final = 0.95  # until then, no guest is to be deleted


class Advice(NamedTuple):
    step: Remedy
    frees: Amounts  # only on the meters that are short


def advise(cluster: Cluster, caller: Caller, standing: Standing) -> list[Advice]:
    """Choose the advice. Each short meter gets its first piece before any gets a second."""
    record, short = standing.record, _short_meters(standing)
    if not record or not short or standing.owner.closed or not standing.owner.known:
        return []
    try:
        found = list(_useful(cluster, record, standing, short))
        for_each = [_for_meter(meter, over, found, caller) for meter, over in short.items()]
    except QuotaError:  # with the gentle steps unread, the harsh ones would come first
        return []
    in_turns = {advice.step.text: advice for advice in chain(*zip_longest(*for_each)) if advice}
    return sorted(islice(in_turns.values(), MOST_ADVICE), key=lambda advice: advice.step.harm)


def _short_meters(standing: Standing) -> dict[Meter, int]:
    """Tell by how much each meter is over its limit, negative while room is left. The fullest comes first."""
    status, rows = standing.status, standing.meters
    pressures = {}
    for meter, used in status.used.items():
        row, limit = rows.get(meter), status.limits.of(meter)
        # A guest of the largest size is no trouble, but one with all of its backups can get no other.
        if row and limit is not UNLIMITED and (row.state != "ok" or (meter.dimension.on_demand and used == limit)):
            pressures[meter] = (row.pressure, used - limit)
    shared = {room.meter: -(room.left or 0) for room in standing.pressing if room.meter not in pressures}
    return {meter: over for meter, (_, over) in sorted(pressures.items(), key=lambda each: -each[1][0])} | shared


def _for_meter(meter: Meter, over: int, found: list[Advice], caller: Caller) -> list[Advice]:
    """Choose the advice for one short meter. Deleting a guest is left out if gentler steps make room."""

    def order(advice: Advice) -> tuple[object, ...]:
        """Sort by what frees most, but of guests to delete put first the smallest that is enough."""
        step, frees = advice.step, advice.frees[meter]
        return step.harm, step.before.running, frees <= over, frees if step.harm is Harm.DELETE else -frees

    chosen: list[Advice] = []
    helping = (advice for advice in found if meter in advice.frees)
    for advice in sorted(helping, key=order):
        gentle = sum(each.frees[meter] for each in chosen if each.step.harm < Harm.LAST_BACKUP)
        if len(chosen) == MOST_ADVICE or (advice.step.harm >= Harm.LAST_BACKUP and gentle > max(over, 0)):
            break
        if _may_take(caller, advice.step):
            chosen.append(advice)
    return chosen


def _may_take(caller: Caller, step: Remedy) -> bool:
    on_guest = step.privilege is None or caller.may(f"/vms/{step.before.vmid}", step.privilege)
    return on_guest and (step.storage is None or caller.may(f"/storage/{step.storage}", "Datastore.AllocateSpace"))


def _useful(cluster: Cluster, record: Record, standing: Standing, short: Collection[Meter]) -> Iterator[Advice]:
    """Find the steps that free room on a short meter, and take no more of any other than fits."""
    status, accountant = standing.status, Accountant(cluster, record)
    users = Counter(volume for each in status.allocations.values() for volume in each.volumes)

    def amounts(allocation: Allocation) -> Amounts:
        """Measure the guest, less the volumes that would stay because another of the account's guests uses them."""
        own = replace(allocation, volumes={name: size for name, size in allocation.volumes.items() if users[name] == 1})
        return add([accountant.summed(own), accountant.per_guest(own), listed_load(cluster, own)])

    def fits(meter: Meter, more: int) -> bool:
        limit = status.limits.of(meter)
        own = limit is UNLIMITED or status.summed.get(meter, 0) + more <= limit
        return own and all(more <= (room.left or 0) for room in standing.rooms if room.meter == meter)

    def helps(step: Remedy, meter: Meter, had: int) -> bool:
        """Tell whether the step eases a shortage on this meter, of which its guest `had` so much.

        No guest is deleted for its backups, which outlast it, for its size, or for what others have filled.
        """
        limit = status.limits.of(meter)
        filled = limit is not UNLIMITED and status.summed.get(meter, 0) >= ALL_BUT_FULL * limit
        if step.harm is Harm.DELETE and (meter.dimension.on_demand or meter.scope == PER_GUEST or not filled):
            return False
        at_limit = limit is not UNLIMITED and (had > limit or (had == limit and meter.dimension.on_demand))
        return meter in short and (meter.scope != PER_GUEST or at_limit)

    for step in _steps(cluster, record, standing, short):
        before, after = amounts(step.before), amounts(step.after)
        frees = {meter: amount for meter, amount in excess(before, after).items() if helps(step, meter, before[meter])}
        if frees and all(fits(meter, more) for meter, more in excess(after, before).items()):
            yield Advice(step, frees)


def _steps(cluster: Cluster, record: Record, standing: Standing, short: Collection[Meter]) -> Iterator[Remedy]:
    several = sum(guest.status != "template" for guest in standing.owner.guests) > 1
    piling_up = [meter for meter in short if meter.dimension.cumulative]
    for vmid, allocation in standing.status.allocations.items():
        if allocation.guest and not allocation.published:
            steps, takes = GuestSteps(cluster, record, allocation, allocation.guest), standing.status.parts[str(vmid)]
            if any(meter in takes or meter in standing.status.guests[vmid] for meter in piling_up):
                yield from steps.tidying()
            yield from steps.changes()
            if several:  # someone's only guest is all their work
                yield from steps.deletion()
