# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The provisioning modules' side of Ansible: options in, and the result, diff and warnings out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._host.audit_log import AuditWriter
from .._pve.access.directory import directory_of
from .._pve.api.cluster import Cluster
from .._pve.provisioning import pipeline
from .._pve.provisioning.apply import Outcome
from .._pve.provisioning.changes import Changes, render
from .._pve.provisioning.desired import read_desired_state
from .._pve.provisioning.forecast import over_quota, template_warnings
from .._pve.provisioning.reconcile import Run, prepare, reconcile
from .._pve.provisioning.storages import hard_caps_to_remove, hard_caps_to_set


def provision_quotas(module: AnsibleModule, observe: Callable[[], Cluster], audit: AuditWriter) -> dict[str, Any]:
    # A policy is checked without the cluster, unless it names a Proxmox group.
    cluster = cache(observe)
    desired = read_desired_state(module.params, lambda group: directory_of(cluster()).snapshot.groups.get(group))
    if module.check_mode or module.params["state"] == "checked":
        run, outcome = prepare(cluster(), desired, will_write=not module.check_mode), None
    else:
        run, outcome = reconcile(cluster(), lambda _cluster: desired, audit)
    result = {
        "pending": run.pending,
        "pools": {account: record.pool for account, record in run.desired.policy.records.items()},
        **hard_caps_to_set(run.desired),
    }
    if module.params["state"] != "checked":
        failed = failure(outcome)
        result |= (
            _changes_and_forecast(module, run, foresee=(module.check_mode or module._diff) and not failed) | failed
        )
    for warning in run.warnings:
        module.warn(warning)
    return result


def provision_pipeline(module: AnsibleModule, observe: Callable[[], Cluster], audit: AuditWriter) -> dict[str, Any]:
    options = module.params
    account = pipeline.PipelineAccount(
        options["user"], options["token_name"], options["manage_guests"], options["read_backups"]
    )
    secret_file = Path(options["secret_file"]) if options["state"] == "present" else None
    run = pipeline.prepare(
        observe(), account, secret_file, module.warn, regenerate=options["regenerate"], will_write=not module.check_mode
    )
    outcome = None if module.check_mode else pipeline.carry_out(run, audit, module.warn)
    return {"token": account.token, **summary(module, run.changes), **failure(outcome)}


def summary(module: AnsibleModule, changes: Changes, notes: Sequence[str] = ()) -> dict[str, Any]:
    result = {"changed": bool(changes), "changes": {subject: change.lines() for subject, change in changes.items()}}
    if changes and module._diff:
        result["diff"] = {"prepared": render(changes, notes)}
    return result


def failure(outcome: Outcome | None) -> dict[str, Any]:
    return {"failed": True, "changed": outcome.changed, "msg": outcome.error} if outcome and outcome.error else {}


def _changes_and_forecast(module: AnsibleModule, run: Run, *, foresee: bool) -> dict[str, Any]:
    over = over_quota(run, whole_policy=module.check_mode) if foresee else {}
    run.warnings.extend(f"Over quota under this policy: {'; '.join(lines)}" for lines in over.values())
    run.warnings.extend(template_warnings(run))
    notes = [f"    {line}" for lines in over.values() for line in lines]
    return {
        **summary(module, run.changes, ["Over quota under this policy:", *notes] if notes else []),
        "over_quota": over,
        **hard_caps_to_remove(run.cluster, run.plan[0], run.plan[-1]),
    }
