# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whose a new guest is: which account pays or could pay for it, and which backups come with its VMID."""

from __future__ import annotations

import random
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ...plugins.module_utils._core.errors import RefusedError
from ...plugins.module_utils._core.grouping import grouped
from ...plugins.module_utils._policy.model import Record
from ...plugins.module_utils._pve.accounting.retired import has_ownerless_backups, in_force
from ...plugins.module_utils._pve.admission.admission import Admission
from ...plugins.module_utils._pve.admission.question import Decision, Question
from ...plugins.module_utils._pve.admission.retirement import backed_up_vmid
from ...plugins.module_utils._pve.admission.rounds import Round
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.observation import once
from ...plugins.module_utils._pve.pricing.request import Request
from ...plugins.module_utils._pve.store.quotas import group_members, quotas_for
from .callers import Caller
from .translate import Need

_MOST_PROJECTS_TRIED = 3


def pool_for(cluster: Cluster, caller: Caller, request: Request) -> str:
    """Choose a new guest's pool among those in which the caller may create. Else their own, which is refused."""
    source = request.vmid if request.clones else backed_up_vmid(request)
    may_create = partial(_may_create, caller)
    for vmid in (source, None if request.target in cluster.listed else request.target):
        if (pool := pool_of(cluster, vmid)) and may_create(pool):
            return pool
    theirs = accounts_of(cluster, caller.user)
    offering = [record.pool for record in theirs if source in record.templates and may_create(record.pool)]
    if len(offering) == 1:
        return offering[0]
    own = quotas_for(cluster, None).record(caller.user)
    if own and may_create(own.pool):
        return own.pool
    pools = sorted(record.pool for record in theirs if may_create(record.pool))
    if len(pools) > 1:
        raise RefusedError(
            f"{caller.user}: the new guest could land in {' or '.join(pools)}. Choose one in the field Resource Pool, "
            "which is `pool` in the API"
        )
    if pools or own:
        return own.pool if own and not pools else pools[0]
    quotas, members = quotas_for(cluster, None), partial(group_members, cluster)
    if any(record.is_managed_by(caller.user, members) for record in quotas.readable(quotas.accounts)):
        raise RefusedError(
            f"{caller.user}: you have no quota of your own. Choose the pool of an account that you manage in the "
            "field Resource Pool, which is `pool` in the API"
        )
    raise RefusedError(
        f"{caller.user}: there is no quota record, so a new guest has no pool to land in. Ask for a quota"
    )


def project_with_room(seen: Round, question: Question, user: str) -> Record | None:
    """Find a project of the user's in which a denied new guest would fit. It blocks, and holds nothing."""
    request = question.items[0]
    if not request.definition.makes_guest or request.restores:  # a restore's dialog has no field for the pool
        return None
    projects = [each for each in accounts_of(seen.cluster, user) if each.project and each.account != question.account]
    for project in projects[:_MOST_PROJECTS_TRIED]:
        moved = replace(request, params={**request.params, "pool": project.pool})
        check = Admission(replace(question, account=project.account, items=[moved], hold_seconds=None), random.Random())
        check.propose(seen)
        if isinstance(check.outcome, Decision) and check.outcome.verdict.admitted:
            return project
    return None


def with_pools_of_retired(cluster: Cluster, need: Need) -> Need:
    """Let a right on a pool serve for the VMIDs that its account has retired, as it did for their guests."""
    vmids = {path: path.removeprefix("/vms/") for path in need}
    gone = {path: int(vmid) for path, vmid in vmids.items() if vmid.isdecimal() and int(vmid) not in cluster.listed}
    return {**need, **{f"/pool/{pool}": need[path] for path, vmid in gone.items() if (pool := pool_of(cluster, vmid))}}


def check_backups(cluster: Cluster, caller: Caller, request: Request) -> None:
    """Refuse backups that are not the caller's. Admins and pipelines may use all, and often reuse a VMID."""
    vmid, source = request.target or 0, backed_up_vmid(request)
    if has_ownerless_backups(cluster, vmid) and not caller.may(f"/vms/{vmid}", "VM.Backup"):
        raise RefusedError(
            f"{caller.user}: VMID {vmid} has backups of a deleted guest, which a new guest would get. Use another "
            "VMID, or have an admin remove them"
        )
    if source != vmid and source in in_force(cluster) and not caller.may(f"/vms/{source}", "VM.Backup"):
        raise RefusedError(
            f"{caller.user}: Proxmox lets you restore a backup of the deleted guest {source} only as guest {source}"
        )


def pool_of(cluster: Cluster, vmid: int | None) -> str | None:
    """Find the pool of the account that has this guest or, once it is deleted, its backups."""
    owners = quotas_for(cluster, None).owners
    if listed := cluster.listed.get(vmid or 0):
        return listed.pool if listed.pool in owners else None
    retired = in_force(cluster).get(vmid or 0)
    return next((pool for pool, account in owners.items() if account == retired.account), None) if retired else None


def accounts_of(cluster: Cluster, user: str) -> list[Record]:
    """List the records that let this user create guests: their own first, then their projects'."""
    own = quotas_for(cluster, None).record(user)
    return [record for record in (own, *_projects(cluster).get(user, ())) if record and _is_open(record)]


def users_with_accounts(cluster: Cluster) -> set[str]:
    """List the users who have a record or are in a project."""
    return {*quotas_for(cluster, None).users, *_projects(cluster)}


def _may_create(caller: Caller, pool: str) -> bool:
    return caller.may(f"/pool/{pool}", "VM.Allocate")


def _is_open(record: Record) -> bool:
    return not (record.gated or record.locked)


@once
def _projects(cluster: Cluster) -> Mapping[str, list[Record]]:
    """List the projects of each member."""
    quotas, members = quotas_for(cluster, None), partial(group_members, cluster)
    return grouped((user, record) for record in quotas.readable(quotas.projects) for user in record.people(members))
