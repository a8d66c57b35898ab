# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Find the account that pays, and the limits that bind it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from ..._core.dimensions import BACKUPS
from ..._core.meters import Limits, Meter
from ..._core.scopes import PER_GUEST, RUNNING
from ..._core.verdict import Violation
from ..._policy import accounts
from ..._policy.model import DamagedRecordError, Group, Quotas, Record
from ..accounting.usage import Accountant, Depth
from ..api.cluster import Cluster
from ..pricing.request import Request
from ..store.quotas import group_members, quotas_for
from .question import Purpose, Question


@dataclass(frozen=True)
class Payer:
    account: str
    quotas: Quotas
    record: Record | None = None  # None for an admin who has none, and so no limits
    groups: tuple[Group, ...] = ()  # those whose budget the account shares
    vmids: range | None = None  # where a new guest's VMID must lie
    by_manager: bool = False  # the account has expired, and one of its managers asks, who is no member

    @property
    def limits(self) -> Mapping[str | None, Limits]:
        """By group. The account's own are under None."""
        return {None: self.record.limits, **{group.name: group.limits for group in self.groups}} if self.record else {}

    @property
    def limits_running(self) -> bool:
        return any(meter.scope == RUNNING for limits in self.limits.values() for meter in limits.listed)

    @property
    def pool(self) -> str | None:
        return self.record.pool if self.record else None

    def accountant(self, cluster: Cluster, requests: Iterable[Request], *, leftovers: bool = True) -> Accountant:
        """Make the accountant for the guests that these requests touch."""
        operations = [request.definition for request in requests]
        # Without a limit on backups, those that an administrator's job made of a guest must not stop its transfer.
        limited = any(BACKUPS.key in each.document for each in (self.record, *self.groups) if each)
        # Nor must a storage or a node that is down stop a backup that no limit binds.
        bound = any(
            limits.bind({Meter(BACKUPS): 1, Meter(BACKUPS, scope=PER_GUEST): 1}) for limits in self.limits.values()
        )
        backups = any((each.adds_backup and bound) or (each.changes_pool and limited) for each in operations)
        shared = [group.limits for group in self.groups]
        return Accountant(cluster, self.record, Depth(live_status=True, backups=backups, leftovers=leftovers), shared)


def resolve_payer(cluster: Cluster, question: Question) -> Payer | Violation:
    """Find who pays. Deny an account with no readable record, and a project to all but its members and managers."""
    account, actor, quotas = question.account, question.actor, quotas_for(cluster, question.policy_file)
    try:
        record = quotas.record(account)
        if record is None:
            return Payer(account, quotas) if account in quotas.admins else _no_record(quotas, account)
        # In a project with no `vmid-range`, the member's own applies.
        member = quotas.record(actor) if actor and record.project and not record.pins.vmids else None
    except DamagedRecordError as error:
        return Violation(dimension="record", message=f"{account}: {error}")
    members = partial(group_members, cluster)
    # A call through the gateway goes on with the caller's own credential, so there Proxmox decides who may.
    checked = question.purpose is not Purpose.CALL
    if actor and checked and not (record.includes(actor, members) or record.is_managed_by(actor, members)):
        message = f"{account}: {actor} is not a member. Add them under `members`, or to one of its `member-groups`"
        return Violation(dimension="members", message=message)
    groups = tuple(group for group in quotas.groups if account in group.members)
    lapsed = (record.managers or record.manager_groups) and record.last_day and record.last_day < cluster.today
    by_manager = actor and lapsed and record.is_managed_by(actor, members) and not record.includes(actor, members)
    return Payer(account, quotas, record, groups, (member or record).pins.vmids, bool(by_manager))


def _no_record(quotas: Quotas, account: str) -> Violation:
    def bare(name: str) -> str:
        return (accounts.project_of(name) or name).lower().partition("@")[0]

    similar = [other for other in quotas.accounts if bare(other) == bare(account)]
    kind = "project" if accounts.project_of(account) else "user"
    fix = f"Did you mean {similar[0]}?" if similar else f"Add the {kind} to the policy, and provision it"
    return Violation(dimension="record", message=f"{account}: there is no quota record, so nothing is admitted. {fix}")
