# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Give each account of some policies one clone of a template: plan, admit in a batch, log, clone, release."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ..._core.errors import QuotaError, RefusedError
from ..._core.scopes import CAPACITY, NODE
from ..._core.verdict import Verdict
from ..._host.audit_log import AuditWriter
from ..._host.signals import Stopped, StopSignals
from ..._service.decisions import log_decisions, who_pays
from ..admission.admission import Admission
from ..admission.admit import admit_all
from ..admission.batch import pause
from ..admission.own_holds import OwnHolds
from ..admission.question import Decision, Purpose, Question
from ..admission.rounds import Round, begin_round, read_holds
from ..api.client import Client
from ..api.cluster import Cluster
from ..api.guests import LXC
from ..store.holds import pool_of
from ..store.lost import lost_record, lost_records
from ..store.quotas import quotas_for
from .hand_out_clones import HOLD_SECONDS, CloneJob, Cloning
from .hand_out_plan import CloneOrder, NoNodeError, Planner, accounts_of

# So many accounts are admitted together. Their holds take about 15 KiB of user.cfg.
MOST_IN_A_BATCH = 200
_PATIENCE = 60
_MOST_CLASHES = 5
_OTHER_RUN = (
    f"another run is making its guest. If that run was killed, its hold ends within {HOLD_SECONDS // 60} minutes"
)


class Clone(NamedTuple):
    vmid: int
    node: str


@dataclass
class HandOut:
    """What came of each account. One whose clone was made and could not be moved is `created` and `failed`."""

    name: str
    created: dict[str, Clone] = field(default_factory=dict)
    existing: dict[str, Clone] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # it may not have one
    failed: dict[str, str] = field(default_factory=dict)  # it could not be judged, or Proxmox failed
    warnings: list[str] = field(default_factory=list)


def hand_out(
    client: Client, order: CloneOrder, audit: AuditWriter, *, at_once: int, caller: str, check: bool
) -> HandOut:
    round_ = begin_round(client, holding=not check)
    run = _HandOutRun(OwnHolds(client), Planner(round_.cluster, order), audit, caller, check)
    accounts, result, template = accounts_of(round_.cluster, order.policies), run.result, run.planner.template
    result.warnings += (f"Not served: {lost_record(pool)}" for pool in lost_records(round_.cluster))
    try:
        with StopSignals() as signals:
            # A container is locked while it is cloned, even a template.
            run.serve(round_, accounts, 1 if template.type == LXC else at_once, signals)
    except (QuotaError, Stopped) as error:
        answered = {*result.created, *result.existing, *result.skipped, *result.failed}
        result.failed |= {account: str(error) for account in accounts if account not in answered}
    if run.planner.confined and result.created:
        result.warnings.append(
            f"The clones stay on {template.node}, as template {template.vmid} uses a storage that is not shared. To "
            "spread them, put it on a shared storage, or name the nodes: each is then a full clone, and is migrated"
        )
    return result


class _HandOutRun:
    def __init__(self, own: OwnHolds, planner: Planner, audit: AuditWriter, caller: str, check: bool) -> None:
        self.planner, self.result = planner, HandOut(planner.name)
        self._own, self._audit, self._caller, self._check = own, audit, caller, check
        self._rng = random.SystemRandom()
        self._clashes = 0
        self._denials: dict[str, str] = {}  # of accounts for which another node is being tried

    def serve(self, round_: Round, accounts: Sequence[str], at_once: int, signals: StopSignals) -> None:
        batch = list(self._without_clone(round_, accounts))
        most = len(batch) if self._check else MOST_IN_A_BATCH
        batch, later = batch[:most], batch[most:]
        while batch or later:
            questions = list(self._questions(round_, batch))
            with signals.interruptible():
                pass  # the last moment at which nothing is held
            admissions = admit_all(self._own, questions, round_, self._rng)
            if self._check and sum(map(self._try_another_node, admissions)):
                continue  # nothing was made, so all are judged together again
            if not (waiting := [*self._clone_admitted(round_.cluster, admissions, at_once, signals), *later]):
                return
            self._own.client.sleep(pause(self._rng, 2 * self._clashes))
            cluster = round_.cluster.anew()
            round_ = Round(cluster, read_holds(cluster, self._own.known()))
            batch, later = list(self._without_clone(round_, waiting[:most])), waiting[most:]

    def _without_clone(self, round_: Round, accounts: Sequence[str]) -> Iterator[str]:
        """Yield the accounts that have no clone, and for which none is being made. The others get their result."""
        cluster, quotas = round_.cluster, quotas_for(round_.cluster, None)
        cluster.prefetch(partial(self.planner.clone_in, cluster, each.pool) for each in quotas.readable(accounts))
        for account in accounts:
            try:
                record = quotas.record(account)
                if record and (vmid := self.planner.clone_in(cluster, record.pool)):
                    self.planner.placed[account] = cluster.listed[vmid].node
                    self.result.existing[account] = Clone(vmid, cluster.listed[vmid].node)
                elif any(hold.granted for hold in self.planner.rivals(round_.holds.live, account)):
                    self._skip(account, _OTHER_RUN)
                else:
                    yield account
            except QuotaError as error:
                self._fail(account, error)

    def _questions(self, round_: Round, accounts: Sequence[str]) -> Iterator[Question]:
        taken: set[int] = set()
        for account in accounts:
            self.planner.placed.pop(account, None)
        for account in accounts:
            try:
                if (record := quotas_for(round_.cluster, None).record(account)) is None:
                    raise RefusedError("it was offboarded meanwhile")
                requests = self.planner.requests(round_, record, taken)
            except QuotaError as error:
                self._fail(account, error)
                continue
            yield Question(
                account,
                requests,
                purpose=Purpose.TASK,
                caller=self._caller,
                hold_seconds=None if self._check else HOLD_SECONDS,
                patience=_PATIENCE,
                any_vmids=frozenset(filter(None, [requests[0].target])),
            )

    def _try_another_node(self, admission: Admission) -> bool:
        """Avoid the account's node from now on, if only the room there denied it. Returns whether that was so."""
        if not isinstance(decision := admission.outcome, Decision) or decision.verdict.admitted:
            return False
        scopes = {each.scope.rpartition("/")[2].partition(":")[0] for each in decision.verdict.violations}
        if not scopes <= {NODE.kind, CAPACITY.kind}:
            return False
        self._denials[admission.question.account] = decision.verdict.message
        self.planner.avoid_node(admission.question.account)
        return True

    def _clone_admitted(
        self, cluster: Cluster, admissions: Sequence[Admission], at_once: int, signals: StopSignals
    ) -> list[str]:
        """Log the verdicts, and make the clones that were admitted. Returns the accounts to ask about again."""
        granted = [admission for admission in admissions if admission.is_granted]

        def withdraw(admissions: Sequence[Admission]) -> None:
            for admission in admissions:
                self._own.withdraw(admission.hold)
            self._own.flush()

        try:
            clashing = self._clashing(cluster, granted)
            log_decisions(self._audit, [_for_the_log(each) for each in admissions if each not in clashing])
        except QuotaError:
            withdraw(granted)
            raise
        withdraw(clashing)
        self._clashes += bool(clashing)
        again, jobs = [], []
        for admission in admissions:
            account, outcome = admission.question.account, admission.outcome
            if not isinstance(outcome, Decision):
                self._fail(account, outcome)
            elif self._try_another_node(admission) or (admission in clashing and self._clashes <= _MOST_CLASHES):
                again.append(account)
            elif admission in clashing or not outcome.verdict.admitted:
                self._skip(account, _OTHER_RUN if admission in clashing else outcome.verdict.message)
            elif admission.is_granted and outcome.inputs:
                jobs.append(CloneJob(account, outcome.inputs.price.requests, admission.hold))
            elif self._check:
                self.result.created[account] = Clone(outcome.vmids[0] or 0, self.planner.placed[account])
        try:
            if jobs:
                Cloning(self._own, cluster, jobs).run(at_once, signals)
        finally:
            for job in jobs:
                self._note(job)
        return again

    def _clashing(self, cluster: Cluster, granted: Sequence[Admission]) -> list[Admission]:
        """Find those that another run serves too: its hold showed after ours was written, or its guest shows now."""
        if not granted:
            return []
        later = cluster.anew(after=pool_of(granted[-1].hold.batch))

        def clashes(admission: Admission) -> bool:
            inputs, pool = admission.result().inputs, admission.hold.pool or ""
            if inputs and self.planner.rivals(inputs.holds.live, admission.question.account):
                return True
            return later.members(pool) != cluster.members(pool) and bool(self.planner.clone_in(later, pool))

        return [admission for admission in granted if clashes(admission)]

    def _note(self, job: CloneJob) -> None:
        clone, node = job.requests[0], self.planner.placed[job.account]
        if job.done:
            self.result.created[job.account] = Clone(clone.target or 0, (job.error and clone.node) or node)
        if job.error:
            step = f"its guest {clone.target} was made, and moving it to {node}" if job.done else "cloning"
            self.result.failed[job.account] = f"{step} failed: {job.error}"

    def _skip(self, account: str, reason: str) -> None:
        self.planner.placed.pop(account, None)
        self.result.skipped[account] = reason.removeprefix(f"{account}: ")

    def _fail(self, account: str, error: QuotaError | None) -> None:
        if isinstance(error, RefusedError):
            self._skip(account, (isinstance(error, NoNodeError) and self._denials.get(account)) or str(error))
        else:
            self.result.failed[account] = str(error).removeprefix(f"{account}: ")


def _for_the_log(admission: Admission) -> tuple[dict[str, Any], Verdict | QuotaError]:
    facts = {**who_pays(admission.question.account, None), "operation": "clone"}
    try:
        decision = admission.result()
    except QuotaError as error:
        return facts, error
    return {**facts, "vmids": list(decision.vmids[:1])}, decision.verdict
