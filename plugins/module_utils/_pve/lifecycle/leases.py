# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Find the leases that need something, end those that are over, and keep the ledger to what still holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ..._core.errors import QuotaError
from ..._policy.leases import LEASE, leases_devices
from ..._policy.model import Record
from ..accounting.leases import Lease, lease_of, marks_of
from ..api.cluster import Cluster
from ..api.running import lock_of
from ..store import leases as store
from ..store.leases import ENDED, Ended, LeaseDecision, Ledger, Marks
from ..store.reclaim_lock import ReclaimLock
from .shutdown import MARGIN_SECONDS, Shutdown, plan_shutdowns, shut_down

# Each shutdown has a pool for as long as it takes, so no more than these are under way together.
WAVE = 200
_STEP_SECONDS = 120


@dataclass
class LeaseSurvey:
    """The leases of one observation."""

    to_warn: list[Lease] = field(default_factory=list)
    to_end: list[Lease] = field(default_factory=list)
    marks: dict[int, Marks] = field(default_factory=dict)  # all that are worth keeping
    ended: dict[int, Ended] = field(default_factory=dict)  # by a run that was killed before it could note that
    withdrawn: list[int] = field(default_factory=list)  # the guests whose warning ran out while they were out of reach
    settled: list[LeaseDecision] = field(default_factory=list)  # their pools can go once the ledger is saved
    warnings: list[str] = field(default_factory=list)


def survey(cluster: Cluster, records: Iterable[Record], spared: Iterable[str] = ()) -> LeaseSurvey:
    """Sort every lease by what it needs. The marks of `spared` accounts stay, though their leases cannot be told."""
    found = LeaseSurvey()
    owners = {vmid: each for each in records if LEASE in each.document for vmid in cluster.members(each.pool)}
    running = (vmid for vmid in owners if cluster.listed[vmid].uptime is not None)
    cluster.prefetch_guests(vmid for vmid in running if leases_devices(owners[vmid]))
    unsettled: set[str] = set()
    for vmid, record in owners.items():
        try:
            if lease := _confirmed(cluster, record, vmid):
                _classify(cluster, lease, found)
                unsettled.update([lease.shutdown.poolid] if lease.shutdown else [])
                found.ended |= _ended_before(cluster, vmid, lease.started)
            elif cluster.listed[vmid].status != "unknown":
                found.marks[vmid] = _marks_of_stopped(cluster, record, vmid)
                found.ended |= _ended_before(cluster, vmid, cluster.now)
            else:
                raise QuotaError(f"it is not known whether it runs on node {cluster.listed[vmid].node}")
        except QuotaError as error:
            _note_out_of_reach(cluster, record, vmid, found, error)
    tags = set(map(store.owner_tag, spared))
    found.marks |= {vmid: each for vmid, each in store.read_ledger(cluster).marks.items() if each.owner in tags}
    found.marks = {vmid: each for vmid, each in found.marks.items() if each.renewed or each.promised}
    decisions = (each for decisions in store.read_decisions(cluster).values() for each in decisions)
    found.settled = [each for each in decisions if each.poolid not in unsettled and each.owner not in tags]
    return found


def _confirmed(cluster: Cluster, record: Record, vmid: int) -> Lease | None:
    """Find a guest's lease. The cluster's list will do if it needs nothing. Otherwise its node is asked."""
    lease = lease_of(cluster, record, vmid, exact=False)
    decided = any(each.kind == ENDED for each in store.read_decisions(cluster).get(vmid, ()))
    return lease_of(cluster, record, vmid) if decided or (lease and (lease.needs_warning or lease.over)) else lease


def _ended_before(cluster: Cluster, vmid: int, time: int) -> dict[int, Ended]:
    decisions = store.read_decisions(cluster).get(vmid, ())
    return {each.vmid: Ended(each.owner, each.at) for each in decisions if each.kind == ENDED and each.at <= time}


def _marks_of_stopped(cluster: Cluster, record: Record, vmid: int) -> Marks:
    """Drop the marks of a guest that is listed as stopped, but for a fresh renewal: it may have started since."""
    marks = marks_of(cluster, record.account, vmid)
    return Marks(marks.owner, marks.renewed if marks.renewed > cluster.now - _STEP_SECONDS else 0)


def _classify(cluster: Cluster, lease: Lease, found: LeaseSurvey) -> None:
    found.marks[lease.vmid] = lease.marks
    if lease.needs_warning:
        found.to_warn.append(lease)
    elif lease.over and (lock := lock_of(cluster, cluster.listed[lease.vmid])):
        found.warnings.append(f"{lease.account}, guest {lease.vmid}: its lease is over, but it is locked ({lock})")
    elif lease.over:
        found.to_end.append(lease)


def _note_out_of_reach(cluster: Cluster, record: Record, vmid: int, found: LeaseSurvey, error: QuotaError) -> None:
    """Keep the marks of a guest that cannot be read. Nobody can renew it, so a warning that runs out is withdrawn."""
    marks = found.marks[vmid] = marks_of(cluster, record.account, vmid)
    if 0 < marks.promised <= cluster.now:
        found.marks[vmid] = marks._replace(promised=0)
        found.withdrawn.append(vmid)
        found.warnings.append(f"{record.account}, guest {vmid}: its lease is over, but {error}. It will be warned anew")
    elif cluster.listed[vmid].status != "unknown":
        found.warnings.append(f"{record.account}, guest {vmid}: its lease cannot be told: {error}")


def end_leases(
    lock: ReclaimLock, leases: list[Lease], records: Mapping[str, Record], ledger: Ledger, timeout: int
) -> Iterator[list[tuple[Lease, Shutdown]]]:
    """Shut the guests down, but for those whose renewal comes first. Yields what came of each wave."""
    for first in range(0, len(leases), WAVE):
        cluster, won = lock.observe(), {}
        for lease in leases[first : first + WAVE]:
            decision = store.decide(cluster, lease.vmid, lease.marks, ENDED, lock.keep(_STEP_SECONDS))
            if decision and decision.kind == ENDED:
                won[lease.vmid] = lease, decision
        cluster = lock.observe()
        shutdowns = _plan_if_still_over(cluster, [lease for lease, _decision in won.values()], records)
        lock.keep(timeout + MARGIN_SECONDS + len(shutdowns) + _STEP_SECONDS)
        shut_down(cluster.client, shutdowns, timeout)
        for vmid in (vmid for vmid, each in shutdowns.items() if each.done):
            ledger.marks.pop(vmid, None)
            ledger.ended[vmid] = Ended(won[vmid][1].owner, won[vmid][1].at)
        yield [(won[vmid][0], each) for vmid, each in shutdowns.items()]
        ledger.save(cluster.client)
        for vmid, (_lease, decision) in won.items():
            if not (vmid in shutdowns and shutdowns[vmid].under_way):
                lock.keep(_STEP_SECONDS)
                store.forget(cluster.client, decision)


def _plan_if_still_over(cluster: Cluster, leases: list[Lease], records: Mapping[str, Record]) -> dict[int, Shutdown]:
    """Plan the shutdowns anew, as a guest may have been restarted, renewed or transferred since the survey."""
    over, unknown = [], {}
    for old in leases:
        record = records[old.account]
        try:
            lease = lease_of(cluster, record, old.vmid) if old.vmid in cluster.members(record.pool) else None
            over += [old.vmid] if lease and lease.over else []
        except QuotaError as error:
            unknown[old.vmid] = Shutdown(old.vmid, error=str(error))
    shutdowns = plan_shutdowns(cluster, over, for_good=False)
    for vmid, each in shutdowns.items():
        if each.guest:
            each.task = cluster.task_on(each.guest.node, vmid, ("qmshutdown", "vzshutdown"))  # a killed run's
    return shutdowns | unknown
