# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Delete the guests and backups of accounts that have long been locked, and offboard those accounts.

Each delete is decided on an observation of its own. Nothing is remembered between runs, and the order makes that safe:
a guest goes after its backup and after its VMID is retired, its backups are then found by that VMID, and the record
goes last. So whatever a run that was killed left undone still belongs to a locked account.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ..._core.errors import QuotaError
from ..._core.findings import some
from ..._core.footprint import VolumeId
from ..._host.audit_log import AuditLogError, AuditWriter
from ..._policy.accounts import project_of
from ..._policy.model import DamagedRecordError, Record
from ..access.directory import hidden_paths
from ..accounting import backups
from ..accounting.retired import is_spent, vmids_of
from ..admission.retirement import retire
from ..api.cluster import Cluster
from ..api.guests import Guest
from ..provisioning.changes import PlannedChange, note
from ..provisioning.desired import DesiredState
from ..provisioning.reconcile import Run, prepare, reconcile
from ..store import retired
from ..store.published import published_in
from ..store.selection import Selection
from . import purge_guest as calls
from .purge_guards import PurgeOrder, SparedError, VolumeUsers, record_in, refuse_if_wanted

_EVENT = "purge"
_TO_LOOK = {"/vms/*": ["VM.Backup", "VM.Config.Disk"], "/storage/*": ["Datastore.AllocateSpace"]}
_TO_DELETE = {"/vms/*": ["VM.Allocate"], "/storage/*": ["Datastore.Allocate"], "/pool/*": ["Pool.Allocate"]}


class Purge:
    """One run. Without `write` it only lists what it would do. One guest's failure does not stop the others."""

    def __init__(self, cluster: Cluster, order: PurgeOrder, audit: AuditWriter, *, write: bool) -> None:
        self._cluster, self._order, self._audit, self._write = cluster, order, audit, write
        self._users = VolumeUsers()
        self._gone: set[int] = set()  # if the run does not write, the guests that it would have deleted by now
        self.due: list[str] = []
        self.waiting: dict[str, str] = {}  # account -> why it is not due
        self.changes: dict[str, PlannedChange] = {}
        self.backups: dict[int, VolumeId] = {}  # those that this run made
        self.offboarding: Run | None = None
        self.warnings: list[str] = []
        self.errors: list[str] = []

    def run(self) -> None:
        self._check_before_start()
        self._select()
        try:
            self._delete_guests()
            self._offboard([account for account in self.due if self._delete_backups(account)])
        except QuotaError as error:
            self.errors.append(str(error))

    def _check_before_start(self) -> None:
        cluster, storage = self._cluster, self._order.backup_storage
        cluster.permissions.require(_TO_LOOK, "see every disk and backup")
        if self._write:
            cluster.permissions.require(_TO_DELETE, "delete guests and backups")
        if hidden := hidden_paths(cluster):
            raise QuotaError(f"An ACL hides {some(hidden)} from the API account, which must see all that it may harm")
        if storage and (cluster.storage(storage).disabled or "backup" not in cluster.storage(storage).content):
            raise QuotaError(f"Storage {storage} is disabled or takes no backups. Nothing was deleted")

    def _select(self) -> None:
        published, selection = published_in(self._cluster), Selection(policies=self._order.policies)
        self.warnings += selection.warnings(published, offboarding=True)
        for account in sorted(selection.accounts(published, offboarding=True)):
            try:
                record = record_in(self._cluster, account)
            except DamagedRecordError as error:
                self.warnings.append(f"{account}: left alone, as it is not known whether it is locked. {error}")
                continue
            if reason := record and self._order.why_not(self._cluster, record):
                self.waiting[account] = reason
            elif record:
                self.due.append(account)
        self.warnings += [
            f"{account}: left alone, being offboarded and never locked. Pool {pool} has guest {some(vmids)}. "
            "To purge it, provision the account again with that pool and a past `expires`, and run `expire`"
            for pool, account in published.kept.items()
            if published.origin_of_pool(pool).policy in self._order.policies
            if account in published.accounts or not published.locked_on(pool)
            if (vmids := [str(vmid) for vmid in self._cluster.members(pool)])
        ]

    def _observe_again(self) -> Cluster:
        """Observe the cluster again, if this run can act on what it sees."""
        if self._write:
            self._cluster = Cluster(self._cluster.client, self._cluster.permissions)
        return self._cluster

    def _delete_guests(self) -> None:
        """Delete the guests that are due, in passes until no more go: a template can follow its linked clones."""
        cluster = self._cluster
        records = self._order.due_among(cluster, self.due)
        left = {vmid: record.account for record in records for vmid in cluster.members(record.pool)}
        while True:
            spared = {}
            for vmid in sorted(left, key=lambda each: (cluster.listed[each].template, each)):
                with self._reporting(left[vmid], f"guest {vmid}"):
                    try:
                        self._delete_guest(left[vmid], vmid)
                    except SparedError as reason:
                        spared[vmid] = f"{left[vmid]}: guest {vmid} stays, as {reason}"
            if len(spared) == len(left):
                self.warnings += spared.values()
                return
            left = {vmid: left[vmid] for vmid in spared}

    def _approve(self, account: str, vmid: int) -> tuple[Record, Guest]:
        """Look again, and apply every guard."""
        cluster = self._observe_again()
        record = self._order.confirm(cluster, account)
        if vmid not in cluster.members(record.pool) or (guest := cluster.guest(vmid)) is None:
            raise SparedError("it is no longer this account's")
        refuse_if_wanted(cluster, record, guest, self._order)
        self._users.refuse_if_used(cluster, guest, self._gone)
        return record, guest

    def _delete_guest(self, account: str, vmid: int) -> None:
        client, storage = self._cluster.client, self._order.backup_storage
        record, guest = self._approve(account, vmid)
        owned = calls.volumes_of(self._cluster, record, guest)
        if storage:
            calls.refuse_partial_backup(guest, owned)
            guest = self._back_up(account, guest, storage)
        if self._write:
            self._retire(account, vmid)
        for volume in calls.left_by_proxmox(guest, owned):
            self._approve_again(account, guest)
            words = f"delete volume {volume.name} on {volume.node}"
            self._act(account, vmid, words, partial(calls.delete_volume, client, volume))
        self._approve_again(account, guest)
        words = f"delete guest {vmid} ({guest.name})" if guest.name else f"delete guest {vmid}"
        self._act(account, vmid, words, partial(calls.delete_guest, client, guest))
        if not self._write:
            self._gone.add(vmid)
        # Proxmox only warns of a disk that it could not free.
        elif left := [str(each.name) for each in calls.volumes_of(self._observe_again(), record, guest)]:
            self.errors.append(f"{account}: guest {vmid} is deleted, but Proxmox left {some(left)}. Use `pvesm free`")

    def _approve_again(self, account: str, guest: Guest) -> None:
        """Make sure that it is still the guest that was backed up, and that the backup is still there."""
        if not self._write:
            return
        if self._approve(account, guest.vmid)[1] != guest:
            raise QuotaError("it was changed or moved meanwhile")
        backup = self.backups.get(guest.vmid)
        if backup and backup not in calls.protected_backups(self._cluster, backup.storage, guest):
            raise QuotaError(f"its backup {backup} has gone, or is no longer protected")

    def _back_up(self, account: str, guest: Guest, storage: str) -> Guest:
        """Back up every disk. Returns the guest as it was backed up."""
        client, vmid = self._cluster.client, guest.vmid
        if not self._cluster.storage(storage).on(guest.node):
            raise QuotaError(f"its node {guest.node} does not have the storage {storage}")
        if values := calls.left_out_of_backups(guest):
            words = f"include {', '.join(values)} of guest {vmid} in backups"
            self._act(account, vmid, words, partial(calls.set_config, client, guest, values))
            guest = self._approve(account, vmid)[1]
        if self._write and (values := calls.left_out_of_backups(guest)):
            raise QuotaError(f"its backup would leave out {', '.join(values)}")
        before = calls.protected_backups(self._cluster, storage, guest)
        words = f"back up guest {vmid} to {storage}"
        self._act(account, vmid, words, partial(calls.back_up, client, guest, storage, account))
        if self._write:
            if not (made := calls.protected_backups(self._observe_again(), storage, guest) - before):
                raise QuotaError(f"storage {storage} shows no new protected backup of it")
            self.backups[vmid] = max(made)
        return guest

    def _retire(self, account: str, vmid: int) -> None:
        """Retire the VMID, unless it is retired for another account: the backups are theirs."""
        earlier = retired.read(self._cluster).get(vmid)
        if (earlier is None or earlier.account == account) and (problem := retire(self._cluster, vmid)):
            raise QuotaError(problem)

    def _delete_backups(self, account: str) -> bool:
        """Delete the backups of the account's deleted guests, but protected ones. Returns whether nothing is left."""
        client = self._cluster.client
        with self._reporting(account, "its record"):
            cluster = self._observe_again()
            members = set(cluster.members(self._order.confirm(cluster, account).pool))
            records = retired.read(cluster)
            planned = {vmid for vmid in members & self._gone if vmid not in records or records[vmid].account == account}
            vmids = planned | {vmid for vmid in vmids_of(cluster, account) if vmid not in cluster.listed}
            found, problems = backups.of_vmids(cluster, vmids)
            for (name, node), backup in sorted(found.items()):
                if not backup.protected:
                    self._confirm_retired(account, backup.owner or 0)
                    delete = partial(calls.delete_volume, client, calls.VolumeOnNode(name, node))
                    self._act(account, backup.owner, f"delete backup {name}", delete)
                elif name not in self.backups.values():
                    self.warnings.append(f"{account}: backup {name} stays, as it is protected")
            if problems:
                raise QuotaError(f"it may have more backups. {problems[0]}")
            if self._write:
                self._free_vmids(account)
            return members <= self._gone
        return False

    def _confirm_retired(self, account: str, vmid: int) -> None:
        if self._write:
            self._order.confirm(cluster := self._observe_again(), account)
            if vmid in cluster.listed or vmid not in vmids_of(cluster, account):
                raise QuotaError(f"VMID {vmid} has just been given to another guest")

    def _free_vmids(self, account: str) -> None:
        cluster = self._observe_again()
        for record in (retired.read(cluster)[vmid] for vmid in vmids_of(cluster, account)):
            if is_spent(cluster, record):
                retired.delete(cluster, record)

    def _offboarding_of(self, accounts: list[str], cluster: Cluster) -> DesiredState:
        """Select those of the accounts that this observation shows due, and without a guest."""
        empty = [
            record.account
            for record in self._order.due_among(cluster, accounts)
            if self._gone.issuperset(cluster.members(record.pool))
        ]
        users, projects = [each for each in empty if not project_of(each)], [*filter(None, map(project_of, empty))]
        name = f"purge {sorted(self._order.policies)} after {self._order.after_days} days"
        return DesiredState(present=False, selection=Selection(users, projects), run_name=name)

    def _offboard(self, accounts: list[str]) -> None:
        cluster = self._observe_again()
        desired = self._offboarding_of(accounts, cluster)
        if not desired.selection:
            return
        if self._write:
            self.offboarding, outcome = reconcile(cluster, partial(self._offboarding_of, accounts), self._audit)
            run = self.offboarding
            self.warnings += run.warnings
            if outcome.error:
                raise QuotaError(outcome.error)
        else:
            run = prepare(cluster, desired, will_write=False)
        # One that was offboarded before may have only what no purge removes.
        for account in sorted(run.desired.leaving):
            if account in run.changes or account in self.changes:
                note(self.changes, account, "offboard")

    def _act(self, account: str, vmid: int | None, words: str, call: Callable[[], None]) -> None:
        """Carry out a step. It is logged before it is sent too, so that not even a killed run deletes unlogged."""
        if not self._write:
            note(self.changes, account, words)
            return
        log = partial(self._audit.record, _EVENT, user=account, vmid=vmid, action=words)
        log(verdict="begun", error=None)
        try:
            call()
        except QuotaError as error:
            log(verdict="interrupted", error=str(error))
            raise QuotaError(f"Proxmox did not confirm the step `{words}`: {error}") from error
        note(self.changes, account, words)
        log(verdict="applied", error=None)

    @contextmanager
    def _reporting(self, account: str, what: str) -> Iterator[None]:
        """Report why something stays, and go on. Only a log that cannot be written ends the run."""
        try:
            yield
        except AuditLogError:
            raise
        except QuotaError as error:
            lines = self.warnings if isinstance(error, SparedError) else self.errors
            lines.append(f"{account}: {what} stays, as {error}")
