# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Carrying out steps. Each may be sent twice, or meet the same step from a run beside this one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..._core.errors import QuotaError
from ..._module.audit_log import AuditLog
from ..._policy import comments, names
from ..api.client import ApiError, Client
from ..api.privileges import Permissions
from .changes import CLUSTER, Changes
from .steps import Step


def require_privileges(permissions: Permissions, steps: Iterable[Step]) -> None:
    needs = defaultdict(set)
    for step in steps:
        for path, privilege in step.needs:
            needs[path].add(privilege)
    permissions.require(needs, "make this change")


def apply(steps: Sequence[Step], send: Callable[[Step], None], changes: Changes, audit: AuditLog) -> dict[str, Any]:
    """Stops at the first failure, since later steps rest on earlier ones, and then returns what fails the task."""
    last = {subject: index for index, step in enumerate(steps) for subject in step.users or [CLUSTER]}
    begun: set[str] = set()
    for index, step in enumerate(steps):
        subjects = step.users or (CLUSTER,)
        begun.update(subjects)
        try:
            send(step)
        except QuotaError as error:
            for subject in sorted(begun):
                audit.record("policy-change", verdict="interrupted", **changes[subject].facts())
            whom = subjects[0] if len(subjects) == 1 else f"{len(subjects)} users"
            return {
                "failed": True,
                "changed": index > 0 or (isinstance(error, ApiError) and error.uncertain),
                "msg": f"{whom}: could not {step.words}: {error}. {index} of {len(steps)} writes were made; "
                "the next run finishes the rest.",
            }
        for subject in subjects:
            if last[subject] == index:
                begun.remove(subject)
                audit.record("policy-change", verdict="applied", **changes[subject].facts())
    return {}


def write(client: Client, step: Step) -> None:
    try:
        client.write(step.method, step.path, step.params, repeatable=True)
    except ApiError as error:
        if step.removes and (error.missing or "no such token" in error.reason):
            return
        if step.method != "POST" or not (error.duplicate or "already defined" in error.reason):
            raise
        if step.path == "/pools" and "comment" in step.params:
            _settle_pool(client, step.params["poolid"], step.params["comment"])
        elif step.path == "/storage":
            _settle_storage(client, step.params["storage"], step.params["pool"])


def _settle_pool(client: Client, pool: str, line: str) -> None:
    """Grants follow, so a pool that has appeared since the snapshot must be this user's."""
    comment = "".join(row.get("comment") or "" for row in client.rows("/pools", "poolid", poolid=pool))
    ours = names.is_reserved(pool) or comments.subject(comment) == comments.subject(line)
    if comments.is_newer(comment) or not ours:
        raise QuotaError("someone else has just created it")
    if (wanted := comments.replace(comment, line)) != comment:
        client.write("PUT", "/pools", {"poolid": pool, "comment": wanted}, repeatable=True)


def _settle_storage(client: Client, name: str, dataset: str) -> None:
    if not any(row["storage"] == name and row.get("pool") == dataset for row in client.rows("/storage", "storage")):
        raise QuotaError("someone else has just created it, on another dataset")
