# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Check and send a plan's steps. Each is safe to send twice, or beside the same step of another run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..._core.errors import QuotaError
from ..._host.audit_log import AuditLogError, AuditWriter
from ..._host.signals import Stopped, StopSignals
from ..._policy import names
from ..access.size import require_room
from ..access.snapshot import Snapshot
from ..api.client import ApiError, Client
from ..api.cluster import Cluster
from ..api.privileges import Permissions
from ..store import comments, pools
from .changes import CLUSTER, Changes
from .request_size import require_small_requests
from .steps import Step, steps_through

_EVENT = "policy-change"


class Outcome(NamedTuple):
    changed: bool
    error: str | None = None


def checked_steps(cluster: Cluster, states: Sequence[Snapshot], *, will_write: bool) -> list[Step]:
    steps = steps_through(states)
    if not all(step.removes or step.params.get("delete") is True for step in steps):
        require_room(states, cluster.pooled)
    require_small_requests(cluster.client, steps)
    if will_write:
        require_privileges(cluster.permissions, steps)
    return steps


def require_privileges(permissions: Permissions, steps: Iterable[Step]) -> None:
    needs = defaultdict(set)
    for step in steps:
        for path, privilege in step.needs:
            needs[path].add(privilege)
    permissions.require(needs, "make this change")


def require_log_room(audit: AuditWriter, changes: Changes) -> None:
    audit.require_room({"verdict": "interrupted", **change.facts()} for change in changes.values())


def apply(
    steps: Sequence[Step], send: Callable[[Step], None], changes: Changes, audit: AuditWriter, signals: StopSignals
) -> Outcome:
    """Send the steps in order, and log each change that was begun. Stop at the first failure or signal."""
    last = {subject: index for index, step in enumerate(steps) for subject in step.subjects or [CLUSTER]}
    begun: set[str] = set()

    def log(verdict: str, subjects: Iterable[str]) -> None:
        audit.record_all(_EVENT, [{"verdict": verdict, **changes[subject].facts()} for subject in subjects])

    for index, step in enumerate(steps):
        subjects = step.subjects or (CLUSTER,)
        begun.update(subjects)
        try:
            try:
                with signals.interruptible():
                    send(step)
            except (QuotaError, Stopped) as error:
                log("interrupted", sorted(begun))
                whom = subjects[0] if len(subjects) == 1 else f"{len(subjects)} users"
                uncertain = isinstance(error, Stopped) or (isinstance(error, ApiError) and error.uncertain)
                message = f"{whom}: could not {step.words}: {error}. {index} of {len(steps)} writes were made"
                return Outcome(index > 0 or uncertain, f"{message}; the next run finishes the rest.")
            done = [subject for subject in subjects if last[subject] == index]
            log("applied", done)
            begun.difference_update(done)
        except AuditLogError as error:
            return Outcome(
                True, f"{error}. The run stopped at write {index + 1} of {len(steps)}; the next finishes it."
            )
    return Outcome(bool(steps))


def write(client: Client, step: Step) -> None:
    try:
        client.write(step.method, step.path, step.params, repeatable=True)
    except ApiError as error:
        if step.removes and (error.missing or "no such token" in error.reason):
            return
        if step.method != "POST" or not (error.duplicate or "already defined" in error.reason):
            raise
        if step.path == "/pools" and "comment" in step.params:
            _check_existing_pool(client, step.params["poolid"], step.params["comment"])
        elif step.path == "/storage":
            _check_existing_storage(client, step.params)


def _check_existing_pool(client: Client, pool: str, line: str) -> None:
    """Fail unless a pool that has appeared since the snapshot is this account's, as its grants come next."""
    comment = pools.fetch(client, pool)
    ours = names.is_reserved(pool) or comments.subject(comment) == comments.subject(line)
    if comments.is_newer(comment) or not ours:
        raise QuotaError("someone else has just created it")
    if comments.has_line(line) and (wanted := comments.replace(comment, line)) != comment:
        pools.write_comment(client, pool, wanted)


def _check_existing_storage(client: Client, wanted: Mapping[str, object]) -> None:
    same = ("storage", "path" if "path" in wanted else "pool")
    if not any(all(row.get(key) == wanted[key] for key in same) for row in client.rows("/storage", "storage")):
        raise QuotaError(f"someone else has just created it, on another {'folder' if 'path' in wanted else 'dataset'}")
