# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Admit gated tasks: turn them into plain requests, which are all that admission knows."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..._core.errors import BadRequestError, QuotaError, RefusedError
from ..._core.meters import Limits
from ..._core.verdict import Verdict, Violation
from ..._policy import names
from ..._policy.model import Record
from ..accounting.leftovers import owned_volumes, unreferenced, why_in_use
from ..accounting.usage import Accountant
from ..admission.admit import admit
from ..admission.payer import Payer, resolve_payer
from ..admission.question import Decision, Question
from ..admission.retirement import retire
from ..admission.rounds import Round, begin_round
from ..admission.vmids import candidates
from ..api.client import Client
from ..api.cluster import Cluster
from ..api.guests import Guest
from ..pricing.changes import GuestChanges
from ..pricing.price import perform
from ..store import comments
from ..store.published import published_in
from ..store.quotas import quotas_for
from .guests import KnownGuests
from .intent import Intent
from .resolve import Resolved, resolve, with_retry_keys
from .sources import refuse_foreign_sources


def admit_tasks(client: Client, question: Question, intents: Sequence[Intent]) -> tuple[Decision, list[Resolved]]:
    """The decision, and for each task the guests that its module must be given."""
    round_ = begin_round(client, holding=question.holding)
    payer = resolve_payer(round_.cluster, question)
    if isinstance(payer, Violation):
        offboarded = _offboarded(round_.cluster, question) if all(intent.only_frees for intent in intents) else None
        if offboarded is None:
            return Decision(Verdict((payer,))), [Resolved()] * len(intents)
        tasks, _chosen = resolve_all(round_, offboarded, intents, question.holding)
        return Decision(Verdict(pool=offboarded.pool)), _retire(round_.cluster, question, intents, tasks)

    tasks, chosen = resolve_all(round_, payer, intents, question.holding)
    for index, (intent, task) in enumerate(zip(intents, tasks, strict=True)):
        if intent.removes_guest and task.vmid and payer.record:
            earlier = list(zip(intents[:index], tasks, strict=False))
            _refuse_leftovers(Accountant(round_.cluster, payer.record), task.vmid, earlier)
    requests = list(with_retry_keys(intents, tasks))
    decision = admit(client, replace(question, items=requests, any_vmids=chosen), round_)
    # Admission picks another VMID when a rival takes one of those that were chosen here.
    final = {request.target: vmid for request, vmid in zip(requests, decision.vmids, strict=False)}
    tasks = [
        replace(task, vmid=final.get(task.vmid, task.vmid), source=final.get(task.source, task.source))
        for task in tasks
    ]
    return decision, _retire(round_.cluster, question, intents, tasks) if decision.verdict.admitted else tasks


def _refuse_leftovers(accountant: Accountant, vmid: int, earlier: Sequence[tuple[Intent, Resolved]]) -> None:
    """Refuse to leave volumes that would count for nobody. Nothing that cannot be read stops a delete."""
    left, in_use = [], None
    with suppress(QuotaError):
        if guest := accountant.cluster.guest(vmid):
            owned = owned_volumes(accountant, guest)
            left = unreferenced(accountant, guest, owned)
            if in_use := why_in_use(accountant, guest, owned):
                # An earlier task may delete the guest that uses a disk, or take the disk from it.
                in_use = why_in_use(accountant, guest, owned, _guests_after(accountant, earlier))
    if in_use:
        raise RefusedError(in_use)
    if left:
        raise RefusedError(
            f"Deleting guest {vmid} would leave volumes behind that count for no quota. The module cannot remove them: "
            f"run {', '.join(f'`pvesm free {name}`' for name in left)} on its node, or delete the guest in Proxmox "
            'with "Destroy unreferenced disks"'
        )


def _guests_after(accountant: Accountant, tasks: Sequence[tuple[Intent, Resolved]]) -> dict[int, Guest | None]:
    """Play these tasks on copies of the guests. `resolve_all` leaves out the stops and deletes that end a list."""
    changes = GuestChanges(accountant, ())
    for intent, task in tasks:
        # A task that only frees makes no guest, and so needs no free VMID.
        whole = resolve(intent, KnownGuests(changes), lambda: 0, will_run=False) if intent.only_frees else task
        for request in whole.requests:
            perform(changes, request)
    return {each.vmid: each.guest for each in changes.after.values() if each.vmid}


def _retire(cluster: Cluster, question: Question, intents: Sequence[Intent], tasks: list[Resolved]) -> list[Resolved]:
    """Retire the VMIDs of the guests that are about to be deleted. A task gets a warning if that fails."""

    def warned(intent: Intent, task: Resolved) -> Resolved:
        warning = retire(cluster, task.vmid) if question.holding and intent.removes_guest and task.vmid else None
        return replace(task, warnings=[*task.warnings, warning]) if warning else task

    return [warned(intent, task) for intent, task in zip(intents, tasks, strict=True)]


def resolve_all(
    round_: Round, payer: Payer, intents: Sequence[Intent], will_run: bool
) -> tuple[list[Resolved], frozenset[int]]:
    """Each task on the guests as the earlier ones leave them, and the VMIDs chosen for guests that were given none."""
    changes = GuestChanges(payer.accountant(round_.cluster, ()), round_.holds.creating(payer.account))
    tasks: list[Resolved] = []
    chosen: list[int] = []

    def free_vmid() -> int:
        named = (vmid for intent in intents for vmid in intent.guests.vmids)
        chosen.extend(candidates(round_, payer, [*chosen, *named]))
        return chosen[-1]

    for index, intent in enumerate(intents):
        # A stop or a delete matters only to a later task's price. Otherwise it must work without usage.
        priced = not all(each.only_frees for each in intents[index:])
        try:
            guests = KnownGuests(changes)
            task = resolve(intent if priced else replace(intent, if_present=()), guests, free_vmid, will_run=will_run)
            if payer.record:
                refuse_foreign_sources(task.requests, payer.record, changes)
            for request in task.requests if len(intents) > 1 else ():
                perform(changes, request)
        except (BadRequestError, RefusedError) as error:
            raise type(error)(f"Task {index + 1} of `tasks`: {error}" if len(intents) > 1 else str(error)) from error
        tasks.append(task)
    return tasks, frozenset(chosen)


def _offboarded(cluster: Cluster, question: Question) -> Payer | None:
    """An account whose record is gone and whose pool is not. Its guests may still be stopped and deleted."""
    account, quotas = question.account, quotas_for(cluster, question.policy_file)
    pools = [pool for pool, owner in published_in(cluster).kept.items() if owner == account]
    default = names.default_pool(account)
    if default in cluster.comments and not comments.has_line(cluster.comments[default]):
        pools.append(default)  # release 1.0 marked only the pools that it had made
    pool = next((pool for pool in pools if pool not in quotas.owners), None)
    if pool is None or account in quotas.accounts:
        return None
    return Payer(account, quotas, Record(account, pool, Limits(), {}))
