# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A policy for a cluster that is already in use: one under which nobody is over quota."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...._core.dimensions import BACKUPS, CORES, DISK, INSTANCES, MEMORY
from ...._core.errors import QuotaError
from ...._core.findings import some
from ...._core.grouping import grouped
from ...._policy.accounts import policy_keys
from ...._policy.boosts import on_day
from ...._policy.grants import named_storages
from ...._policy.model import Group, PolicyError
from ...._policy.parser import parse_policy, parse_record
from ...._policy.records import resolve_group
from ...._policy.values import NO_LIMIT
from ...access.directory import directory_of, hidden_paths
from ...accounting.status import QuotaStatus, depth_for, group_status, read_statuses
from ...api.cluster import Cluster
from ...api.listings import Listed, Storage
from ...store.published import published_in
from ..view import View
from .notes import remarks
from .owners import NewAccount, Ownership
from .sizing import covering

MOST_SPARE_PERCENT = 1000


@dataclass(frozen=True)
class Proposal:
    policy: dict[str, Any]
    transfers: list[dict[str, Any]]
    notes: list[str]


class _AfterTransfers(Cluster):
    """The cluster with some guests in the pools that they are to move to, so that the limits cover them."""

    def __init__(self, cluster: Cluster, transfers: Mapping[int, tuple[str, str]]) -> None:
        super().__init__(cluster.client, cluster.permissions)
        moved = {vmid: cluster.listed[vmid]._replace(pool=pool) for vmid, (_user, pool) in transfers.items()}
        self._listed = {**cluster.listed, **moved}

    @property
    def listed(self) -> Mapping[int, Listed]:
        return self._listed


def propose(cluster: Cluster, spare_percent: int) -> Proposal:
    if not 0 <= spare_percent <= MOST_SPARE_PERCENT:
        raise QuotaError(f"spare_percent must be from 0 to {MOST_SPARE_PERCENT}, not {spare_percent}")
    if paths := hidden_paths(cluster):
        raise QuotaError(f"An ACL hides {some(paths)} from the API account, so usage cannot be known. Use another")
    directory = directory_of(cluster)
    owners = Ownership(cluster)
    view, notes = View(_AfterTransfers(cluster, owners.transfers), published_in(cluster)), owners.notes
    if view.policy_damage:
        raise QuotaError(view.policy_damage)

    statuses = {
        account: _published_record(view, status, spare_percent, notes) for account, status in view.statuses.items()
    }
    statuses |= {
        account: _new_record(view, account, new, spare_percent, notes) for account, new in owners.accounts.items()
    }
    statuses = _usable(view, statuses, notes)
    administrators = {user for user in directory.snapshot.users if directory.is_administrator(user)}
    parts = {
        "admins": sorted(administrators.union(view.admins)),
        "groups": {group.name: _budget(group, statuses, spare_percent, notes) for group in view.groups},
    }
    policy: dict[str, Any] = {"version": 0, **{key: part for key, part in parts.items() if part}, "users": {}}
    for account, status in sorted(statuses.items()):
        kind, name = policy_keys(account)
        if status.record:
            policy.setdefault(kind, {})[name] = {"pool": status.record.pool, **status.record.document}
    parsed = parse_policy(policy, directory.snapshot.groups.get)  # what provisioning would refuse is not proposed

    transfers = {vmid: target for vmid, target in owners.transfers.items() if target[0] in statuses}
    notes.extend(_transfer_notes(transfers))
    notes.extend(remarks(view.cluster, parsed, owners.accounts))
    return Proposal(policy, [{"vmid": vmid, "user": user} for vmid, (user, _pool) in transfers.items()], notes)


def _status(view: View, account: str, pool: str, document: Mapping[str, Any]) -> QuotaStatus:
    try:
        record = parse_record(account, {**document, "pool": pool})
    except PolicyError as error:
        return QuotaStatus(account, None, QuotaError("; ".join(error.problems)))
    groups = view.groups_of.get(account, [])
    depth = replace(depth_for([record, *groups]), every_guest=True)
    return read_statuses(view.cluster, [(record, depth)], groups, confirm=False)[0]


def _published_record(view: View, status: QuotaStatus, spare_percent: int, notes: list[str]) -> QuotaStatus:
    """Propose a published record again, raised to cover its usage. Usage that a boost covers raises no limit."""
    record = status.record
    if record and record.policy:
        notes.append(
            f"{record.account} belongs to the policy {record.policy}, so provisioning this one leaves it alone"
        )
    if record is None or not status.over_quota:
        return status
    if record.boosts and not replace(status, quota=on_day(record, view.cluster.today)).over_quota:
        return status
    notes.extend(f"{violation.message}; the proposal raises it" for violation in status.violations())
    return covering(status.document, partial(_status, view, status.name, record.pool), spare_percent)


def _new_record(view: View, account: str, new: NewAccount, spare_percent: int, notes: list[str]) -> QuotaStatus:
    """Propose a new record. It names each storage that its people can write to, or the audit would report that ACL."""
    under = partial(_status, view, account, new.pool)
    status = covering({**new.keys, CORES.key: 0, MEMORY.key: 0, INSTANCES.key: 0}, under, spare_percent)
    if status.record is None or status.record.gated:
        return status
    document, named = dict(status.document), status.record.storages
    writable = [storage for storage in _writable_storages(view.cluster, new.people) if storage.name not in named]
    if empty := [storage.name for storage in writable if storage.holds_guests]:
        document[DISK.key] = {**document.get(DISK.key, {}), **dict.fromkeys(empty, 1)}
        notes.append(f"{account}: may write to {some(empty)} and has nothing there, so the limit is 1 GiB. Set it")
    if any("backup" in storage.content and not storage.holds_guests for storage in writable):
        document[BACKUPS.key] = NO_LIMIT
    return under(document)


def _writable_storages(cluster: Cluster, people: Collection[str]) -> Iterator[Storage]:
    """Find the storages that people can write to through an ACL on the storage itself, and not on all of `/storage`."""
    directory = directory_of(cluster)
    granted = (
        {grant.path for grant in directory.grants[user] if "Datastore.AllocateSpace" in directory.gives(grant)}
        for user in people
    )
    for path in sorted(set.intersection(*granted)):
        name = path.removeprefix("/storage/")
        if name in cluster.storages and name not in cluster.comments:
            yield cluster.storages[name]


def _transfer_notes(transfers: Mapping[int, tuple[str, str]]) -> Iterator[str]:
    guests = grouped((user, str(vmid)) for vmid, (user, _pool) in transfers.items())
    for user, vmids in guests.items():
        command = ["ansible-playbook", "userquota.core.transfer"]
        command += ["-e", f"pve_transfer_vmids={','.join(vmids)}", "-e", f"pve_transfer_user={user}"]
        yield (
            f"{user}: only they have an ACL on guest {', '.join(vmids)}, in no pool, and their limits include it. "
            f"After provisioning, run: {shlex.join(command)}"
        )


def _usable(view: View, statuses: Mapping[str, QuotaStatus], notes: list[str]) -> dict[str, QuotaStatus]:
    """Leave out the accounts for which no valid record can be proposed."""
    reasons = {}
    for account, status in statuses.items():
        if status.error and status.record and account in view.accounts:
            notes.append(f"{account} keeps their record, unchecked: {status.error}")
        elif status.error:
            reasons[account] = status.error
    records = [status.record for status in statuses.values() if status.record]
    private = {record.private_storage: record.account for record in records}
    for record in records:
        for storage in named_storages(record):
            if (owner := private.get(storage, record.account)) == record.account:
                continue
            if owner in view.accounts:
                reasons[record.account] = f"they have disks on {storage}, the private storage of {owner}. Move those"
            else:
                reasons[owner] = (
                    f"storage {storage} has their pool's name, and so would be theirs alone. Use a new pool"
                )
    notes.extend(f"{account} is left out: {reason}" for account, reason in sorted(reasons.items()))
    return {account: status for account, status in statuses.items() if account not in reasons}


def _budget(group: Group, statuses: Mapping[str, QuotaStatus], spare_percent: int, notes: list[str]) -> dict[str, Any]:
    members = [user for user in group.members if user in statuses]
    if gone := [user for user in group.members if user not in statuses]:
        notes.append(f"Group {group.name} loses {some(gone)}, who have no record in the proposal")

    def under(document: Mapping[str, Any]) -> QuotaStatus:
        return group_status(resolve_group(group.name, {**document, "members": members}), statuses, members)

    notes.extend(f"{violation.message}; the proposal raises it" for violation in under(group.document).violations())
    return {"members": members, **covering(group.document, under, spare_percent).document}
