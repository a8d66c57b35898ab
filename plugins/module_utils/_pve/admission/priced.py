# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Work out what a question costs, and what a hold must claim for it. No usage is read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..._core.amounts import UNLIMITED, add
from ..._core.dimensions import BACKUPS, INSTANCES, MEDIA
from ..._core.holds import Claim
from ..._core.rule import overruns
from ..._core.scopes import CAPACITY, ONBOOT, RUNNING
from ..api.cluster import Cluster
from ..pricing import effects
from ..pricing.claims import claim_for, must_hold
from ..pricing.price import Price, price_requests
from ..pricing.request import Request
from ..pricing.resources import price_resources
from ..store import host_settings
from ..store.holds import Hold, Purpose
from .payer import Payer
from .question import Question
from .rounds import Round


@dataclass(frozen=True)
class Priced:
    question: Question
    payer: Payer
    price: Price
    claim: Claim
    needs_hold: bool

    @property
    def too_large_by_itself(self) -> bool:
        """It would not fit even with nothing in use, so there is no point in holding room for it."""
        return any(any(overruns("", limits, self.price.growth)) for limits in self.payer.limits.values())


def price_question(
    round_: Round, question: Question, payer: Payer, requests: Sequence[Request], *, guess: bool = False
) -> Priced:
    """With `guess`, take it that no volume is left over for a new guest's VMID, which saves listing its storages."""
    cluster = round_.cluster
    if question.resources is None:
        accountant = payer.accountant(cluster, requests, leftovers=not guess)
        price = price_requests(accountant, requests, round_.holds.creating(payer.account))
    else:
        price = price_resources(cluster, question.resources)
    claim, limited = claim_for(payer.account, price), _may_be_limited(payer, price)
    if price.growth and not limited and not _has_capacity(cluster, price.loaded_nodes):
        # No limit cares what this costs, so the price cannot become wrong.
        claim = replace(claim, guests={g: replace(part, relies_on=frozenset()) for g, part in claim.guests.items()})
    if question.purpose is Purpose.RESERVE:
        return Priced(question, payer, price, claim, must_hold(price))
    # A write that adds nothing now would add something after a rival's write, so it holds the guest's room.
    writes = must_hold(price) or any(part.changes for part in claim.guests.values())
    return Priced(question, payer, price, claim, writes and not _is_free_start(round_, payer, price, claim))


def hold_for(priced: Priced, cluster: Cluster) -> Hold:
    """Make the hold for a priced question. Its batch gives it an id and its times."""
    price, question = priced.price, priced.question
    changed = (cluster.listed[before.guest.vmid] for before, _after in price.steps if before.guest)
    return Hold(
        id="",
        claim=priced.claim,
        purpose=question.purpose,
        caller=question.caller if question.purpose is Purpose.TASK else None,
        pool=priced.payer.pool,
        vmids=tuple(price.involved),
        nodes=tuple(price.nodes),
        jobs=price.grows(BACKUPS) or price.grows(MEDIA) or any(request.bulk for request in price.requests),
        ha=tuple(sorted({guest.vmid for guest in changed if guest.ha_state})),
    )


def _may_be_limited(payer: Payer, price: Price) -> bool:
    """Whether a limit binds the growth, or would after a rival's write.

    A guest that enters a scope, as by a start, brings along whatever it is given meanwhile, such as a PCI device.
    """
    growth = add(guest.growth for guest in price.guests.values())
    scopes = (meter.scope for meter in growth if meter.dimension is INSTANCES)
    entered = {(RUNNING if scope == ONBOOT else scope).kind for scope in scopes}
    return any(
        limits.bind(growth)
        or any(meter.scope.kind in entered and limit is not UNLIMITED for meter, limit in limits.listed.items())
        for limits in payer.limits.values()
    )


def _is_free_start(round_: Round, payer: Payer, price: Price, claim: Claim) -> bool:
    """Whether it only starts guests, and no limit could come to care, whatever else happens to them meanwhile."""
    only_starts = all(part.changes == {effects.RUNNING} and not part.creates for part in claim.guests.values())
    if not only_starts or any(meter.scope != RUNNING and not meter.scope.is_a(CAPACITY) for meter in price.growth):
        return False
    pending = any(guest.old and guest.old.config != guest.old.current for guest in price.guests.values())
    capacity = _has_capacity(round_.cluster, round_.cluster.nodes)
    held = (hold.claim.guests[vmid] for hold in round_.holds.live for vmid in claim.guests if vmid in hold.claim.guests)
    priced_as_stopped = any(effects.RUNNING in part.relies_on for part in held)
    in_a_job = any(request.bulk for request in price.requests)  # no task names its guests, so only a hold can
    return not (pending or capacity or payer.limits_running or priced_as_stopped or in_a_job)


def _has_capacity(cluster: Cluster, nodes: Iterable[str]) -> bool:
    """Whether host settings limit the load of any of these nodes."""
    return any(host_settings.read(cluster.comments, node) for node in nodes)
