# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One provisioning run: observe, refuse or plan, then act."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace

from ..._core.errors import QuotaError
from ..._host.audit_log import AuditWriter
from ..._host.signals import StopSignals
from ..._policy.model import POLICY_POOL, PolicyError
from ..access.directory import directory_of
from ..access.size import require_room_at_all
from ..access.snapshot import Snapshot
from ..access.spellings import read_realms
from ..api.cluster import Cluster
from ..store.boosts import beneath_parents
from ..store.policy_lock import OverlapError, PolicyLock, is_held_by
from ..store.pools import write_comment
from ..store.published import Published, cluster_line
from . import refusals
from .apply import Outcome, apply, checked_steps, require_log_room, write
from .boosts import with_boost_pools
from .changes import Changes, changes_of
from .desired import DesiredState
from .facts import read_facts
from .ownership import limit_to_own_accounts
from .plan import Plan, make_plan
from .removal import vacated_pools
from .steps import Step
from .storages import backup_warnings, private_backings
from .switching import stranded
from .users import named_users

# The pauses between attempts while another run has the lock.
PATIENCE_SECONDS = (0.5, 1, 1.5, 2)


@dataclass(frozen=True)
class Run:
    cluster: Cluster  # as it was before the run
    desired: DesiredState
    plan: Plan
    steps: list[Step]
    changes: Changes
    warnings: list[str]
    lock: PolicyLock | None  # only if the admins, the groups or an account that has expired change

    @property
    def pending(self) -> bool:
        return bool(self.steps or self.lock)


def reconcile(cluster: Cluster, desired: Callable[[Cluster], DesiredState], audit: AuditWriter) -> tuple[Run, Outcome]:
    """Bring the cluster to the desired state. A run that meets another starts again, from what that one left.

    `desired` is asked anew for each start, since it may rest on records that the other run has changed.
    """
    for pause in PATIENCE_SECONDS:
        run = prepare(cluster, desired(cluster), will_write=True)
        with contextlib.suppress(OverlapError):
            return run, _carry_out(run, audit)
        cluster.client.sleep(pause)
        cluster = Cluster(cluster.client, cluster.permissions)
    run = prepare(cluster, desired(cluster), will_write=True)
    return run, _carry_out(run, audit)


def prepare(cluster: Cluster, asked: DesiredState, *, will_write: bool) -> Run:
    """Make every check, and write nothing."""
    snapshot = directory_of(cluster).snapshot
    published = Published(snapshot.pools)
    warnings: list[str] = []
    desired = limit_to_own_accounts(asked, published, warnings)
    require_room_at_all(snapshot, desired.policy.records.values())
    if problems := list(_problems(cluster, snapshot, published, desired)):
        raise PolicyError(problems)
    if any(record.boosts for record, _backing in private_backings(desired)) or any(beneath_parents(snapshot.pools)):
        desired = replace(desired, today=cluster.today)
    facts = read_facts(cluster, snapshot, published, desired)
    if problems := list(stranded(cluster, published, desired, facts.occupied)):
        raise PolicyError(problems)
    plan = with_boost_pools(make_plan(facts, desired, warnings), desired, facts.spellings)
    warnings += backup_warnings(desired, snapshot.storages)
    warnings += _ended_boosts(cluster, published, desired)
    steps = checked_steps(cluster, plan, will_write=will_write)
    lock = _lock_for(cluster, published, asked, plan, steps)
    return Run(cluster, desired, plan, steps, changes_of(snapshot, plan[-1], steps), warnings, lock)


def _lock_for(
    cluster: Cluster, published: Published, asked: DesiredState, plan: Plan, steps: list[Step]
) -> PolicyLock | None:
    """Make the lock, if the run needs it, or must give back the one that an earlier try left behind."""
    run_id = _run_id(asked)
    guarded = set(_expired_pools(cluster, published, asked, plan) if steps else ())
    if is_held_by(run_id, cluster.comments) or any(map(_publishes_policy, steps)):
        guarded.add(POLICY_POOL)
    expected = {pool: {state.pools.get(pool, "") for state in plan} for pool in guarded}
    return PolicyLock(cluster, run_id, expected) if guarded else None


def _expired_pools(cluster: Cluster, published: Published, asked: DesiredState, plan: Plan) -> Iterator[str]:
    """Yield the pools that this run locks, and those that it changes while another may lock or purge them."""
    yield from (record.pool for record in asked.policy.records.values() if record.expired_after)
    for pool, account in published.holders.items():
        if plan[-1].pools.get(pool) != plan[0].pools[pool]:
            # The last day counts too, as midnight may pass during the run.
            ended = (each.last_day and each.last_day <= cluster.today for each in published.readable([account]))
            if published.locked_on(pool) or any(ended):
                yield pool


def _ended_boosts(cluster: Cluster, published: Published, desired: DesiredState) -> Iterator[str]:
    """Warn about a new boost whose last day has passed, as after a mistake in the year."""
    for account, record in desired.policy.records.items():
        known = [boost for old in published.readable([account] if record.boosts else []) for boost in old.boosts]
        for boost in record.boosts:
            if boost not in known and boost.last < cluster.today:
                yield f"{account}: the boost until {boost.last} has already ended, and adds nothing. Check its date"


def _run_id(desired: DesiredState) -> str:
    policy = desired.policy
    asked = [policy.name, sorted(policy.records), cluster_line(policy.admins, policy.groups), asdict(desired.selection)]
    asked += [account for account, record in policy.records.items() if record.expired_after]  # those that it locks
    name = desired.run_name or json.dumps([*asked, desired.present, desired.exclusive])
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def _carry_out(run: Run, audit: AuditWriter) -> Outcome:
    """Apply the run's steps. OverlapError comes only before the first change, so that the run can start again."""
    lock = run.lock

    def send(step: Step) -> None:
        if lock and step.params.get("poolid") in lock.expected:
            lock.confirm()
        if _publishes_policy(step):  # the pool is there by now, as the lock lies beneath it
            write_comment(run.cluster.client, POLICY_POOL, step.params["comment"])
        else:
            write(run.cluster.client, step)

    require_log_room(audit, run.changes)
    with StopSignals() as signals:
        if not lock:
            return apply(run.steps, send, run.changes, audit, signals)
        try:
            lock.acquire()
        except QuotaError:
            with contextlib.suppress(QuotaError):
                lock.release()
            raise
        outcome = apply(run.steps, send, run.changes, audit, signals)
    try:
        lock.release()
    except QuotaError as error:
        return outcome._replace(error=outcome.error or f"The last check for other runs failed: {error}")
    return outcome


def _publishes_policy(step: Step) -> bool:
    return step.params.get("poolid") == POLICY_POOL and "comment" in step.params


def _problems(cluster: Cluster, snapshot: Snapshot, published: Published, desired: DesiredState) -> Iterator[str]:
    vacated = vacated_pools(published, desired)
    written = {*vacated, *desired.policy.owners}
    shared = desired.whole or vacated or desired.renamed
    yield from refusals.newer_formats(snapshot, written | {POLICY_POOL} if shared else written)
    yield from refusals.offboarded_too(desired)
    yield from refusals.taken_names(snapshot, published, desired)
    yield from refusals.conflicts_with_others(published, desired)
    if desired.create_users and (new_users := named_users(desired) - snapshot.users):
        yield from refusals.unknown_realms(new_users, read_realms(cluster))
    if any(private_backings(desired)) or desired.policy.private_media:
        yield from refusals.unknown_nodes(desired, cluster.nodes)
