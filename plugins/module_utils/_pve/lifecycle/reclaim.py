# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One run of `reclaim`: lock the accounts that have expired, end the leases that are over, and send the notices.

It first looks whether anything is due, and most often writes nothing. If so, it takes the lock and looks again.
"""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, field

from ..._core.errors import QuotaError
from ..._host.audit_log import AuditWriter
from ..._host.mail import DeferredError, Mailer, NoMailboxError, ServerDownError
from ..._host.signals import Stopped, StopSignals
from ..access import size
from ..access.room import require_room_for
from ..accounting.backups import survey_requests
from ..accounting.leases import Lease, in_utc
from ..accounting.retired import is_spent
from ..api.cluster import Cluster
from ..provisioning.changes import CLUSTER, PlannedChange, note
from ..store import boosts, pools, retired
from ..store import leases as store
from ..store.leases import Locked
from ..store.reclaim_lock import BusyError, ReclaimLock
from . import leases
from .due import DueWork, ReclaimSettings, lock_key
from .expiry import lock_accounts
from .notices import Notice
from .outbox import Outbox
from .shutdown import MARGIN_SECONDS
from .under_way import PATIENCE_SECONDS

# A run that is killed repeats the mails since it last saved: one, unless it has more than this many to send.
MOST_SAVES = 25
_STEP_SECONDS = 200
_ENTRY_BYTES, _DECISION_BYTES = 40, 170
# A run with nothing else to do lists no more backup storages than this. A spent VMID keeps nobody from anything.
_MOST_IDLE_LISTINGS = 4
_EVENT = "lease"


@dataclass
class Reclaimed:
    """What a run did, or would do."""

    changes: dict[str, PlannedChange] = field(default_factory=dict)
    locked: list[str] = field(default_factory=list)
    warned: list[int] = field(default_factory=list)
    ended: list[int] = field(default_factory=list)
    mailed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def note_lease_warning(self, lease: Lease) -> None:
        self.warned.append(lease.vmid)
        note(self.changes, lease.account, f"warn that guest {lease.vmid} is shut down at {in_utc(lease.end)}")

    def note_mail(self, address: str, outbox: Outbox) -> None:
        self.mailed.append(address)
        for notice, _text in outbox.letters[address]:
            note(self.changes, notice.account, f"mail {address}: {notice.subject}")


def reclaim(cluster: Cluster, settings: ReclaimSettings, audit: AuditWriter, *, write: bool) -> Reclaimed:
    due, done = DueWork(cluster, settings), Reclaimed()
    done.warnings += due.warnings
    try:
        if due.needs_a_write and not write:
            _preview(due, settings, audit, done)
        elif due.needs_a_write:
            with StopSignals() as signals, ReclaimLock(cluster) as lock:
                _ReclaimRun(lock, settings, audit, signals, done).carry_out()
    except BusyError as busy:
        done.warnings.append(str(busy))
        return done
    except Stopped as error:
        done.errors.append(f"The run was {error}")
        return done
    except QuotaError as error:
        done.errors.append(str(error))
    _tidy(cluster, done, write=write)
    return done


def _preview(due: DueWork, settings: ReclaimSettings, audit: AuditWriter, done: Reclaimed) -> None:
    if due.to_lock:
        expiry = lock_accounts(due.cluster, due.to_lock, settings.shutdown_timeout, audit, due.is_spared, write=False)
        done.changes |= expiry.changes
        done.locked += due.to_lock
        done.warnings += expiry.warnings
    for lease in (lease for lease in due.to_end if lease.account not in due.to_lock):
        done.ended.append(lease.vmid)
        note(done.changes, lease.account, f"shut down guest {lease.vmid}")
    for lease in (lease for lease in due.to_warn if lease.account not in due.to_lock):
        done.note_lease_warning(lease)
    for address in due.outbox.letters:
        done.note_mail(address, due.outbox)


@dataclass(frozen=True)
class _ReclaimRun:
    lock: ReclaimLock
    settings: ReclaimSettings
    audit: AuditWriter
    signals: StopSignals
    done: Reclaimed

    def carry_out(self) -> None:
        """Do all that is due. Notices go last, so that each person gets one mail with all that this run did."""
        due = self._find_due()
        if due.to_lock:
            self._lock_accounts(due)
            due = self._find_due()
        self._settle(due)
        entries, decisions = len(due.to_warn) + len(due.outbox.letters), min(len(due.to_end), leases.WAVE)
        if entries or decisions:
            require_room_for(due.cluster, _ENTRY_BYTES * entries + _DECISION_BYTES * decisions)
        if due.to_end:
            self._end_leases(due)
            due = self._find_due()
        self._give_notices(due)

    def _find_due(self) -> DueWork:
        self.lock.keep(_STEP_SECONDS)
        return DueWork(self.lock.observe(), self.settings)

    def _lock_accounts(self, due: DueWork) -> None:
        timeout = self.settings.shutdown_timeout
        # Locking an account takes a few writes, and each can take a second.
        self.lock.keep(PATIENCE_SECONDS + timeout + MARGIN_SECONDS + 5 * len(due.to_lock))
        try:
            expiry = lock_accounts(due.cluster, due.to_lock, timeout, self.audit, due.is_spared, write=True)
        except QuotaError as error:  # the leases need not wait for that
            self.done.errors.append(f"The accounts that have expired are not locked: {error}")
            return
        self.done.changes |= expiry.changes
        self.done.warnings += expiry.warnings
        self.done.errors += [expiry.outcome.error] if expiry.outcome and expiry.outcome.error else []
        if expiry.unfinished is None:
            return
        now = self.lock.keep(_STEP_SECONDS)
        for account, record in expiry.records.items():
            earlier = due.stopped_at(account)
            due.ledger.locked[lock_key(record)] = Locked(earlier.at if earlier else now, account in expiry.unfinished)
            self.done.locked += [] if earlier else [account]
        due.ledger.save(due.cluster.client)

    def _settle(self, due: DueWork) -> None:
        """Move decisions into the ledger, and log the shutdowns of a run that was killed."""
        unlogged = due.survey.ended.keys() - store.read_ledger(due.cluster).ended.keys()
        ends = [(notice.account, vmid) for vmid, notice in due.ended_notices.items() if vmid in unlogged]
        self.audit.record_all(_EVENT, [_facts(*each, "shut down", due.survey.ended[each[1]].at) for each in ends])
        if due.survey.settled:
            require_room_for(due.cluster, _ENTRY_BYTES * len(due.survey.settled), size.MOST_PERCENT_IN_PASSING)
            due.ledger.save(due.cluster.client)
        for decision in due.survey.settled:
            with self.signals.interruptible():
                self.lock.keep(_STEP_SECONDS)
                store.forget(due.cluster.client, decision)

    def _end_leases(self, due: DueWork) -> None:
        self.audit.require_room()
        with self.signals.interruptible():
            for wave in leases.end_leases(
                self.lock, due.to_end, due.records, due.ledger, self.settings.shutdown_timeout
            ):
                for lease, shutdown in wave:
                    if shutdown.done:
                        self.done.ended.append(lease.vmid)
                        note(self.done.changes, lease.account, *shutdown.done)
                    if shutdown.error:
                        self.done.errors.append(f"{lease.account}, guest {lease.vmid}: {shutdown.error}")
                lines = [_facts(lease.account, lease.vmid, "shut down", lease.end, each.error) for lease, each in wave]
                self.audit.record_all(_EVENT, lines)

    def _give_notices(self, due: DueWork) -> None:
        try:
            if self.settings.mail:
                with closing(Mailer(self.settings.mail)) as mailer:
                    self._send(due, mailer)
        except ServerDownError as error:
            self.done.errors.append(f"{error}. The notices wait, and no guest is shut down before its warning has gone")
        finally:
            self._record_notices(due)

    def _send(self, due: DueWork, mailer: Mailer) -> None:
        between_saves = 1 + len(due.outbox.letters) // MOST_SAVES
        for number, address in enumerate(due.outbox.letters, 1):
            with self.signals.interruptible():
                self.lock.keep(_STEP_SECONDS)
            try:
                mailer.send(address, *due.outbox.compose(address))
                self.done.note_mail(address, due.outbox)
            except NoMailboxError as error:
                self.done.warnings.append(f"Only the page gives notice to {address}: {error}")
            except DeferredError as error:
                self.done.errors.append(f"A notice waits, as {error}")
                continue
            due.outbox.mark_sent(address)
            if number % between_saves == 0:
                self._record_notices(due)

    def _record_notices(self, due: DueWork) -> None:
        """Save the ledger. From here on, a warning that all have been given lets its guest be shut down."""

        def given(notice: Notice) -> bool:
            return not self.settings.mail or due.outbox.close_if_given(notice)

        self.lock.keep(_STEP_SECONDS)
        for vmid, notice in due.ended_notices.items():
            if vmid in due.ledger.ended and given(notice):
                del due.ledger.ended[vmid]
        waiting = (
            (lease, notice)
            for lease, notice in due.ending_notices
            if not due.ledger.marks.get(lease.vmid, lease.marks).promised
        )
        warned = [lease for lease, notice in waiting if given(notice)]
        due.ledger.marks |= {lease.vmid: lease.marks._replace(promised=lease.end) for lease in warned}
        due.ledger.save(due.cluster.client)
        for lease in warned:
            self.done.note_lease_warning(lease)
        self.audit.record_all(_EVENT, [_facts(lease.account, lease.vmid, "warn", lease.end) for lease in warned])


def _tidy(cluster: Cluster, done: Reclaimed, *, write: bool) -> None:
    """Delete what has run out. That is safe beside any other run, and so needs no lock."""
    cluster = cluster.anew() if done.changes else cluster
    try:
        for pool in clear_ended_boosts(cluster, check_mode=not write):
            note(done.changes, CLUSTER, f"remove the ended boost {pool}")
        for record in retired.read(cluster).values():
            if (done.changes or survey_requests(cluster) <= _MOST_IDLE_LISTINGS) and is_spent(cluster, record):
                if write:
                    retired.delete(cluster, record)
                note(done.changes, record.account or CLUSTER, f"free VMID {record.vmid}, whose last backup has gone")
    except QuotaError as error:
        done.errors.append(str(error))


def clear_ended_boosts(cluster: Cluster, *, check_mode: bool = False) -> list[str]:
    """Delete the boosts that have ended, which only take room in `user.cfg`. Returns their pools."""
    ended = boosts.spent(cluster.comments, cluster.today)
    for pool in () if check_mode else ended:
        pools.delete(cluster.client, pool)
    return ended


def _facts(account: str, vmid: int, action: str, end: int, error: str | None = None) -> dict[str, object]:
    return {
        "verdict": "interrupted" if error else "applied",
        "user": account,
        "vmid": vmid,
        "actions": [f"{action} guest {vmid}"],
        "lease_end": in_utc(end),
        "error": error,
    }
