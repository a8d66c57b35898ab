# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What `reclaim` has to do, by one observation of the cluster."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ..._core.errors import QuotaError
from ..._host.mail import MailServer
from ..._policy.model import Record
from ..api.cluster import Cluster
from ..api.running import uptime
from ..store.leases import ENDED, Ledger, Locked, digest, owner_tag
from ..store.quotas import quotas_for
from ..store.selection import Selection
from . import leases
from .expiry import expired_records
from .notices import Notice, NoticeWriter
from .outbox import Outbox

# Renewals are left in pools of their own until there are this many, or something else is due.
MOST_RENEWALS_LEFT = 100


@dataclass(frozen=True)
class ReclaimSettings:
    selection: Selection
    shutdown_timeout: int
    notices: NoticeWriter
    mail: MailServer | None


class DueWork:
    """All that is due in one observation. Nothing is written."""

    def __init__(self, cluster: Cluster, settings: ReclaimSettings) -> None:
        self.cluster, self.ledger = cluster, Ledger(cluster.comments)
        quotas = quotas_for(cluster, None)
        self.records = {record.account: record for record in quotas.readable(quotas.accounts)}
        chosen = settings.selection.accounts(quotas) if settings.selection else quotas.accounts
        self.warnings = [f"Pool {pool} is damaged, so some notices may be given again" for pool in self.ledger.damaged]
        self.warnings += settings.selection.warnings(quotas)
        expired = expired_records(cluster, chosen, self.warnings)
        self.to_lock = {account: record for account, record in expired.items() if not self._is_stopped(account)}

        self.survey = leases.survey(cluster, self.records.values(), set(quotas.accounts).difference(self.records))
        self.to_warn = [lease for lease in self.survey.to_warn if lease.account in chosen]
        self.to_end = [lease for lease in self.survey.to_end if lease.account in chosen]
        # What the ledger has for an account must outlast damage to its record.
        self._all_readable = len(self.records) == len(quotas.accounts)
        owners = {owner_tag(account): account for account in quotas.accounts}
        self._update_ledger(owners)

        self.ending_notices = [(lease, settings.notices.lease_ending(cluster, lease)) for lease in self.to_warn]
        self.ended_notices = {
            vmid: settings.notices.lease_ended(cluster, owners[each.owner], vmid, each)
            for vmid, each in self.ledger.ended.items()
            if owners[each.owner] in self.records
        }
        self.outbox = Outbox(cluster, self.records, self.ledger.sent)
        if settings.mail:
            standing = (settings.notices.of_account(cluster, quotas, record) for record in self.records.values())
            self._fill_outbox([notice for notices in standing for notice in notices], chosen)
        self.warnings += [*self.survey.warnings, *self.outbox.warnings]

    def _update_ledger(self, owners: Collection[int]) -> None:
        """Take in the survey, and drop the entries of accounts that have gone or were extended."""
        ledger, keys = self.ledger, set(map(lock_key, self.records.values()))
        ledger.marks = dict(self.survey.marks)
        ledger.ended = {vmid: each for vmid, each in (ledger.ended | self.survey.ended).items() if each.owner in owners}
        if self._all_readable:
            ledger.locked = {key: each for key, each in ledger.locked.items() if key in keys}

    def _fill_outbox(self, standing: list[Notice], chosen: Collection[str]) -> None:
        notices = [*(notice for _lease, notice in self.ending_notices), *self.ended_notices.values(), *standing]
        if self._all_readable:
            self.ledger.sent &= {receipt for notice in notices for receipt in self.outbox.receipts(notice).values()}
        self.outbox.add(notice for notice in notices if notice.account in chosen)
        for account in dict.fromkeys(lease.account for lease in self.to_warn):
            if users := self.outbox.without_address(account):
                self.warnings.append(f"{account}: only the page warns {', '.join(users)}, for want of a mail address")

    def stopped_at(self, account: str) -> Locked | None:
        record = self.records.get(account)
        return self.ledger.locked.get(lock_key(record)) if record and record.locked else None

    def _is_stopped(self, account: str) -> bool:
        stopped = self.stopped_at(account)
        return bool(stopped and not stopped.unfinished)

    def is_spared(self, cluster: Cluster, account: str, vmid: int) -> bool:
        """Whether a locked account's guest was started after the others were stopped, as by a manager."""
        stopped = self.stopped_at(account)
        try:
            ran = uptime(cluster, cluster.listed[vmid]) if stopped else None
        except QuotaError:
            return False
        return bool(stopped and ran is not None and cluster.now - ran >= stopped.at - 1)

    @property
    def needs_a_write(self) -> bool:
        settled = self.survey.settled
        untidy = len(settled) >= MOST_RENEWALS_LEFT or any(each.kind == ENDED for each in settled)
        repairs = untidy or self.survey.withdrawn or self.ledger.damaged
        return bool(self.to_lock or self.to_warn or self.to_end or self.outbox.letters or repairs)


def lock_key(record: Record) -> str:
    return digest(record.account, record.last_day)
