# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What keeps a purge from deleting a guest. Nothing here writes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ..._core.errors import QuotaError
from ..._core.footprint import VolumeId
from ..._core.meters import Limits
from ..._policy.model import DamagedRecordError, Record
from ..access.directory import directory_of
from ..access.grants import is_ours
from ..api import formats
from ..api.cluster import Cluster
from ..api.guests import Guest
from ..api.running import runs
from ..api.volume_names import is_base, owner_of
from ..store.published import published_in
from .purge_dates import purge_day

# Reading every config takes long on a large cluster, so one reading serves this long, except for a template.
_FRESH_SECONDS = 60


class SparedError(QuotaError):
    """Something stays on purpose. That is a warning, and fails no run."""


@dataclass(frozen=True)
class PurgeOrder:
    """What a purge was asked to do."""

    policies: Collection[str]
    after_days: int
    backup_storage: str | None = None

    def why_not(self, cluster: Cluster, record: Record) -> str | None:
        """Say why an account is not due, if it is not."""
        day = purge_day(record, self.after_days)
        if record.policy not in self.policies:
            return "belongs to another policy"
        if not record.locked:
            return "is not locked"
        if day is None:
            return "has no date for its lock. The next run of `expire` or `reclaim` sets it"
        return f"was locked on {record.locked_on}, and is due on {day}" if cluster.today < day else None

    def due_among(self, cluster: Cluster, accounts: Iterable[str]) -> list[Record]:
        """Give the records of those that this observation shows due. A damaged one is not."""
        records = []
        for account in accounts:
            with suppress(DamagedRecordError, SparedError):
                records.append(self.confirm(cluster, account))
        return records

    def confirm(self, cluster: Cluster, account: str) -> Record:
        """Give the account's record, if this observation still shows it due."""
        record = record_in(cluster, account)
        reason = self.why_not(cluster, record) if record else "has no record"
        if reason or record is None:
            raise SparedError(f"the account now {reason}")
        return record


def record_in(cluster: Cluster, account: str) -> Record | None:
    """Give the account's record. One that was locked and then offboarded counts as locked still."""
    published = published_in(cluster)
    if record := published.record(account):
        return record
    for pool in sorted(pool for pool, holder in published.kept.items() if holder == account):
        if day := published.locked_on(pool):
            policy = published.origin_of_pool(pool).policy
            return Record(
                account, pool, Limits({}), {}, (pool,), expires=day, expired_after=day, locked_on=day, policy=policy
            )
    return None


class VolumeUsers:
    """Finds the guests that depend on another's volumes: linked clones, and those that have one attached."""

    def __init__(self) -> None:
        self._volumes: dict[int, set[VolumeId]] = {}
        self._read_at = 0

    def refuse_if_used(self, cluster: Cluster, guest: Guest, gone: Collection[int]) -> None:
        own = {drive.volume for drive in guest.drives if drive.volume}
        if any(map(is_base, own)) or cluster.now > self._read_at + _FRESH_SECONDS:
            self._volumes, self._read_at = {}, cluster.now
        others = [other for vmid, other in cluster.listed.items() if vmid != guest.vmid and vmid not in gone]
        cluster.prefetch(partial(self._read, cluster, each.vmid) for each in others if each.vmid not in self._volumes)
        shared = any(cluster.storage(name.storage).shared for name in own)
        for other in others:
            if other.vmid not in self._volumes and (shared or other.node == guest.node):
                raise QuotaError(f"guest {other.vmid} on {other.node} cannot be read, and may use one of its disks")
            for name in sorted(self._volumes.get(other.vmid, ())):
                if owner_of(name) == guest.vmid:
                    raise SparedError(f"guest {other.vmid} depends on it, through {name}")

    def _read(self, cluster: Cluster, vmid: int) -> None:
        guest = cluster.guest(vmid)
        self._volumes[vmid] = set(_relied_on(guest)) if guest else set()


def _relied_on(guest: Guest) -> Iterator[VolumeId]:
    """Yield its volumes and their bases, which come first, as in `tank:base-100-disk-0/vm-200-disk-0`."""
    for drive in guest.drives:
        if drive.volume:
            yield drive.volume
            if base := drive.source.partition(":")[2].removesuffix(drive.volume.name).rstrip("/"):
                yield VolumeId(drive.volume.storage, base)


def refuse_if_wanted(cluster: Cluster, record: Record, guest: Guest, order: PurgeOrder) -> None:
    """Refuse a guest that is protected, in use or being worked on."""
    if any(formats.flag(config.get("protection")) for config in guest.configs):
        raise SparedError("it is protected")
    if (lock := guest.current.get("lock")) not in (None, "suspended"):
        raise QuotaError(f"it has the lock `{lock}`")
    if guest.vmid in cluster.busy(guest.node):
        raise QuotaError("a task is working on it")
    if runs(cluster, guest):
        raise SparedError("it runs, so someone may be using it. Shut it down first")
    if user := next(_template_users(cluster, record, guest, order), None):
        raise SparedError(f"it is a template that {user} may clone")
    if record.pool in published_in(cluster).kept:
        for grant in directory_of(cluster).snapshot.acl:
            if grant.path in (f"/pool/{record.pool}", f"/vms/{guest.vmid}") and grant.role != "NoAccess":
                raise SparedError(f"{grant.who} has the role {grant.role} on {grant.path}, and may be using it")


def _template_users(cluster: Cluster, record: Record, guest: Guest, order: PurgeOrder) -> Iterator[str]:
    published = published_in(cluster)
    records = published.readable(published.accounts)
    yield from (other.account for other in records if guest.vmid in other.templates and order.why_not(cluster, other))
    if not guest.is_template:
        return
    damaged = set(published.accounts).difference(other.account for other in records)
    yield from (f"{account}, whose record is damaged," for account in sorted(damaged))
    directory, pool = directory_of(cluster), f"/pool/{record.pool}"
    own = {*record.users, *record.managers, *(f"@{name}" for name in (*record.member_groups, *record.manager_groups))}
    for grant in directory.snapshot.acl:
        holder = grant.user or f"@{grant.who}"
        reaches = grant.path == f"/vms/{guest.vmid}" or (grant.path == pool and not is_ours(grant))
        if reaches and holder not in own and "VM.Clone" in directory.gives(grant):
            yield holder
