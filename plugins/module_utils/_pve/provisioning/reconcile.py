# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One provisioning run: observe, refuse or plan, then act."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

from ansible.module_utils.basic import AnsibleModule

from ..._module.audit_log import AuditLog
from ..._policy.model import POLICY_POOL, PolicyError
from ..._policy.published import Published
from ..access.size import require_room
from ..access.snapshot import Snapshot, read_realms, read_snapshot, read_zones
from ..api.cluster import Cluster
from . import refusals
from .apply import apply, require_privileges, write
from .changes import Changes, changes_of, render
from .intent import Intent, read_intent
from .plan import Plan, make_plan
from .removal import leaving_users, survey, vacated_pools
from .steps import Step, steps_through
from .storages import dataset_order, private_datasets

# The audit builds on this package, so its accounts are handed in.
Forecast: TypeAlias = Callable[[Cluster, Published, set[str], list[str]], dict[str, list[str]]]


def reconcile(
    module: AnsibleModule, connect: Callable[[], Cluster], forecast: Forecast, audit: AuditLog
) -> dict[str, Any]:
    # A policy is judged without the cluster, unless it takes users from a Proxmox group.
    connected = cache(connect)
    observed = cache(lambda: read_snapshot(connected()))
    intent = read_intent(module.params, lambda group: observed().groups.get(group))
    cluster, snapshot = connected(), observed()

    plan = _plan(cluster, snapshot, intent)
    steps = checked_steps(cluster, plan, will_write=not module.check_mode)
    changes = changes_of(snapshot, plan.states[-1], steps)
    result = {
        "pending": bool(steps),
        "pools": {user: record.pool for user, record in intent.policy.records.items()},
        "datasets": dataset_order(intent),
    }
    warnings = list(plan.warnings)
    if module.params["state"] != "checked":
        over = {}
        if module.check_mode or module._diff:
            changed = {user for user, change in changes.items() if change.before != change.after}
            over = forecast(cluster, Published(plan.states[-1].pools), changed, warnings)
            warnings += [f"Over quota under the new limits: {'; '.join(lines)}" for lines in over.values()]
        result |= summary(module, changes, [line for lines in over.values() for line in lines])
        result |= {"over_quota": over, "freed_datasets": _freed_datasets(cluster, plan)}
        if not module.check_mode:
            result |= apply(steps, partial(write, cluster.client), changes, audit)
    for warning in warnings:
        module.warn(warning)
    return result


def checked_steps(cluster: Cluster, plan: Plan, *, will_write: bool) -> list[Step]:
    steps = steps_through(plan.states)
    if not all(step.removes or step.params.get("delete") for step in steps):
        require_room(plan.states, [vmid for vmid, guest in cluster.listed.items() if guest.pool])
    if will_write:
        require_privileges(cluster.permissions, steps)
    return steps


def summary(module: AnsibleModule, changes: Changes, overruns: Sequence[str] = ()) -> dict[str, Any]:
    result = {"changed": bool(changes), "changes": {subject: change.lines() for subject, change in changes.items()}}
    if changes and module._diff:
        notes = ["Over quota under the new limits:", *(f"    {line}" for line in overruns)] if overruns else []
        result["diff"] = {"prepared": render(changes, notes)}
    return result


def _plan(cluster: Cluster, snapshot: Snapshot, intent: Intent) -> Plan:
    published = Published(snapshot.pools)
    vacated = vacated_pools(published, intent)
    if problems := list(_problems(cluster, snapshot, intent, vacated)):
        raise PolicyError(problems)
    bridged = any(record.pins.bridges and not record.gated for record in intent.policy.records.values())
    return make_plan(snapshot, intent, read_zones(cluster) if bridged else {}, survey(cluster, snapshot, vacated))


def _problems(cluster: Cluster, snapshot: Snapshot, intent: Intent, vacated: Mapping[str, str]) -> Iterator[str]:
    published = Published(snapshot.pools)
    written = {*vacated, *(record.pool for record in intent.policy.records.values())}
    yield from refusals.newer_formats(snapshot, written | {POLICY_POOL} if intent.whole or vacated else written)
    yield from refusals.taken_names(snapshot, intent)
    yield from refusals.conflicts_with_others(published, intent, leaving_users(published, intent))
    if intent.create_users and (new_users := set(intent.policy.users) - snapshot.users):
        yield from refusals.unknown_realms(new_users, read_realms(cluster))
    if any(private_datasets(intent)):
        yield from refusals.unknown_nodes(intent, cluster.nodes)


def _freed_datasets(cluster: Cluster, plan: Plan) -> list[dict[str, Any]]:
    """Those of the storages that go, by node and parent."""
    before, after = plan.states[0], plan.states[-1]
    owners = Published(before.pools).holders
    freed: dict[tuple[str, str], dict[str, str]] = {}
    for name, storage in before.storages.items():
        if name not in after.storages and storage.dataset:
            for node in storage.nodes or cluster.nodes:
                freed.setdefault((node, storage.dataset.rpartition("/")[0]), {})[owners[name]] = name
    return [{"node": node, "parent": parent, "names": names} for (node, parent), names in sorted(freed.items())]
