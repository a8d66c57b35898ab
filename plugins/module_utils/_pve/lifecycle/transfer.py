# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Move guests into an account's pool: admit and hold, revoke, move with one request, release."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..._core.errors import BadRequestError, QuotaError
from ..._core.verdict import Verdict
from ..._host.audit_log import AuditWriter
from ..._host.signals import StopSignals
from ..._service.decisions import admit_and_log, who_pays
from ..access.directory import Directory, directory_of
from ..access.grants import holder_of, is_ours, union_of_grants, users_named_in
from ..access.roles import AUDITOR, PIPELINE_ROLES, TEMPLATE
from ..access.snapshot import Grant
from ..access.spellings import read_spellings
from ..admission.admit import admit
from ..admission.question import Purpose, Question
from ..admission.release import WorkOutcome, release
from ..api.client import ApiError, Client
from ..api.cluster import Cluster
from ..pricing.request import Request
from ..provisioning.apply import Outcome, apply, require_log_room, require_privileges, write
from ..provisioning.changes import Changes, PlannedChange
from ..provisioning.steps import Step, acl_steps
from ..store.published import published_in

HOLD_SECONDS = 300


@dataclass(frozen=True)
class Transfer:
    verdict: Verdict
    moved: Mapping[int, str | None] = field(default_factory=dict)  # VMID -> the pool that it leaves
    changes: Changes = field(default_factory=dict)
    warnings: Sequence[str] = ()
    outcome: Outcome | None = None  # None: nothing was tried


def transfer(client: Client, account: str, vmids: Collection[int], audit: AuditWriter, *, check: bool) -> Transfer:
    """Move guests into the account's pool, if they fit. All of them move, or none does."""
    cluster = Cluster(client)
    record = published_in(cluster).record(account)
    if record is None:
        raise BadRequestError(f"{account}: there is no quota record, and so no pool. Provision the account first")
    if missing := sorted(set(vmids).difference(cluster.listed)):
        raise BadRequestError(f"Cannot transfer guest {', '.join(map(str, missing))}: there is no such guest")
    moving = {vmid: pool for vmid in sorted(vmids) if (pool := cluster.listed[vmid].pool) != record.pool}
    if not moving:
        return Transfer(Verdict(pool=record.pool))

    revocations, warnings = _own_path_grants(cluster, account, moving)
    steps = [*revocations, _move(account, record.pool, moving)]
    before = {f"guest {vmid}": pool or "no pool" for vmid, pool in moving.items()}
    after = dict.fromkeys(before, record.pool)
    changes = {account: PlannedChange(account, before, after, [step.words for step in steps])}
    if not check:
        require_privileges(cluster.permissions, steps)
        require_log_room(audit, changes)

    requests = [Request("transfer", vmid=vmid, params={"pool": record.pool}) for vmid in moving]
    question = Question(account, requests, purpose=Purpose.TASK, hold_seconds=None if check else HOLD_SECONDS)
    facts = {**who_pays(account, None), "operation": "transfer", "vmids": list(moving)}
    verdict = admit_and_log(audit, facts, lambda: admit(client, question).verdict, partial(release, client, account))
    if not verdict.admitted:
        return Transfer(verdict)
    if check:
        return Transfer(verdict, moving, changes, warnings)

    with StopSignals() as signals:
        outcome = apply(steps, partial(_send, client, account, moving), changes, audit, signals)
    with contextlib.suppress(QuotaError):  # the hold expires by itself
        if verdict.hold:
            release(client, account, verdict.hold, WorkOutcome.UNKNOWN if outcome.error else WorkOutcome.KNOWN)
    return Transfer(replace(verdict, hold=None), moving, changes, warnings, outcome)


def _move(account: str, pool: str, moving: Mapping[int, str | None]) -> Step:
    """Make the step that moves the guests. With `allow-move`, Proxmox does that in a single write."""
    vmids = ",".join(map(str, moving))
    needs = (
        *((f"/pool/{name}", "Pool.Allocate") for name in {pool, *moving.values()} if name),
        *((f"/vms/{vmid}", "Permissions.Modify") for vmid in moving),
    )
    params = {"poolid": pool, "vms": vmids, "allow-move": True}
    return Step(f"move {vmids.replace(',', ', ')} into pool {pool}", "PUT", "/pools", params, needs, (account,))


def _send(client: Client, account: str, vmids: Collection[int], step: Step) -> None:
    """Send a step. After the move, revoke once more: until then, the giver could grant again what was revoked."""
    if step.path != "/pools":
        write(client, step)
        return
    try:
        write(client, step)
    except ApiError as error:
        # That is what a repeat gets after a lost reply. If only some are there, another run has moved those.
        members = Cluster(client).members(step.params["poolid"]) if "already a pool member" in error.reason else ()
        if not set(vmids) <= set(members):
            raise
    for revocation in _own_path_grants(Cluster(client), account, vmids)[0]:
        write(client, revocation)


def _own_path_grants(cluster: Cluster, account: str, vmids: Collection[int]) -> tuple[list[Step], list[str]]:
    """Plan to revoke our roles on the guests' own paths, and warn about others. Such grants outlive a move."""
    directory, paths = directory_of(cluster), {f"/vms/{vmid}" for vmid in vmids}
    grants = [grant for grant in directory.snapshot.acl if grant.path in paths]
    outsiders = list(_of_outsiders(cluster, directory, account, grants)) if grants else []
    steps = acl_steps({grant: False for grant in outsiders if is_ours(grant)}, revoke=True)
    return (
        [replace(step, words=f"{step.words} from {', '.join(step.subjects)}", subjects=(account,)) for step in steps],
        [
            f"{grant.who}: keeps the role {grant.role} on {grant.path}. To end that: {grant.removal}"
            for grant in outsiders
            if not is_ours(grant)
        ],
    )


def _of_outsiders(cluster: Cluster, directory: Directory, account: str, grants: Sequence[Grant]) -> Iterator[Grant]:
    """Pick the grants of all but the receiver's people, pipelines, and those who have the guest under `templates`."""
    snapshot, published = directory.snapshot, published_in(cluster)
    records = published.readable(published.accounts if any(g.role == TEMPLATE for g in grants) else [account])
    spellings = read_spellings(cluster, snapshot.users, users_named_in(records))
    wanted = union_of_grants(records, {}, spellings)
    receivers = union_of_grants([record for record in records if record.account == account], {}, spellings)
    people = {user for grant in receivers for user in directory.reached_by(grant)}
    holders = set(map(holder_of, receivers))
    for grant in grants:
        for_cloning = grant.role in (TEMPLATE, AUDITOR) and grant._replace(role=TEMPLATE) in wanted
        theirs = holder_of(grant) in holders or grant.who in people
        if not (for_cloning or theirs or grant.role in (*PIPELINE_ROLES, "NoAccess")):
            yield grant
