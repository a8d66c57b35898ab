# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What an account's people are told, and when. Each notice says what happens, at what time, and what to do."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import partial
from typing import NamedTuple

from ..._policy.boosts import Boosted, on_day
from ..._policy.model import Record
from ..accounting.leases import Lease
from ..accounting.status import account_statuses
from ..api.cluster import Cluster
from ..store.leases import Ended, digest
from .purge_dates import earliest_purge_day

EXPIRY_DAYS = (1, 7, 14)
BOOST_DAYS = 3
PURGE_DAYS = 7


class Notice(NamedTuple):
    key: tuple[object, ...]  # the same in every run, for as long as it is the same notice
    account: str
    subject: str
    text: Callable[[], str | None]  # None: there turns out to be nothing to tell

    def receipt(self, address: str) -> str:
        """What the ledger keeps once it was sent to this address."""
        return digest(self.account, *self.key, address)


@dataclass(frozen=True)
class NoticeWriter:
    zone: tzinfo = UTC
    page_url: str | None = None
    purge_policies: Collection[str] = ()
    purge_after_days: int = 30

    def lease_ending(self, cluster: Cluster, lease: Lease) -> Notice:
        guest, end = _guest(cluster, lease.vmid), self._time(lease.end)
        page = self.page_url or "your quota page: click My quota in Proxmox."
        advice = (
            f"To keep it running, press Renew on {page}"
            if lease.renewable
            else "A guest with a passed-through device cannot be renewed, so save your work before then"
        )
        text = (
            f"The lease of {guest} ends at {end}, and it will then be shut down. Nothing is deleted, and you can "
            f"start it again.\n{advice}"
        )
        key = ("ending", lease.vmid, lease.marks.renewed)
        return Notice(key, lease.account, f"Guest {lease.vmid} will be shut down at {end}", lambda: text)

    def lease_ended(self, cluster: Cluster, account: str, vmid: int, ended: Ended) -> Notice:
        text = (
            f"The lease of {_guest(cluster, vmid)} has ended, and it was shut down at {self._time(ended.at)}. "
            "Nothing was deleted.\nStart it again when you need it, which begins a new lease."
        )
        return Notice(("ended", vmid, ended.at), account, f"Guest {vmid} was shut down", lambda: text)

    def of_account(self, cluster: Cluster, quotas: Boosted, record: Record) -> Iterator[Notice]:
        """Yield the account's notices that hold today, whether or not they were sent."""
        if record.locked and record.last_day:
            yield from self._locked(record, record.last_day, cluster.today)
            return
        if record.expires and record.last_day and cluster.today <= record.last_day:
            yield from self._expiring(record, record.expires, record.last_day, cluster.today)
        for last in sorted({each.last for each in record.boosts if each.first <= cluster.today <= each.last}):
            if (last - cluster.today).days <= BOOST_DAYS:
                subject = f"A boost of {record.account} ends on {last}"
                text = partial(self._boost_ending, cluster, quotas, record.account, last)
                yield Notice(("boost", last), record.account, subject, text)

    def _expiring(self, record: Record, expires: date, last_day: date, today: date) -> Iterator[Notice]:
        if days := next((days for days in EXPIRY_DAYS if (expires - today).days <= days), None):
            text = (
                f"The account {record.account} expires at {self._end_of(expires)}. From then on, nothing can be added "
                f"to it. After {self._end_of(last_day)} its guests are shut down, and you can no longer use them."
                f"{self._purge_sentence(record, last_day)}\n"
                "Copy what you want to keep before then, or ask for the account to be extended."
            )
            subject = f"The account {record.account} expires on {expires}"
            yield Notice(("expiring", expires, days), record.account, subject, lambda: text)

    def _locked(self, record: Record, last_day: date, today: date) -> Iterator[Notice]:
        purge, day = self._purge_sentence(record, last_day), earliest_purge_day(record, last_day, self.purge_after_days)
        text = (
            f"The account {record.account} is locked, as it ended at {self._end_of(last_day)}. Its guests are shut "
            f"down, and you can only look at them.{purge}\nIf you still need them, ask for the account to be extended."
        )
        if purge and (day - today).days <= PURGE_DAYS:
            subject = f"The guests of {record.account} will be deleted from {day}"
            yield Notice(("purge", day), record.account, subject, lambda: text)
        else:
            yield Notice(("locked", last_day), record.account, f"The account {record.account} is locked", lambda: text)

    def _purge_sentence(self, record: Record, last_day: date) -> str:
        if record.policy not in self.purge_policies:
            return ""
        last_safe_day = earliest_purge_day(record, last_day, self.purge_after_days) - timedelta(days=1)
        return f" Its guests and their backups will be deleted for good after {self._end_of(last_safe_day)}."

    def _boost_ending(self, cluster: Cluster, quotas: Boosted, account: str, last: date) -> str | None:
        status = account_statuses(cluster, quotas, [account], ())[account]
        if status.failure:
            raise status.failure
        unboosted, boosted = quotas.unboosted.record(account), quotas.record(account)
        if not (unboosted and boosted):
            return None
        later = on_day(replace(unboosted, boosts=boosted.boosts), last + timedelta(days=1))
        ending = {meter for each in boosted.boosts if each.last == last for meter in each.amounts}
        summed = {meter: amount for meter, amount in status.summed.items() if meter in ending}
        if not (over := [each.message for each in replace(status, quota=later, summed=summed, guests={}).violations()]):
            return None
        lead = f"A boost of {account} ends at {self._end_of(last)}, and will leave it over quota:"
        advice = "Its guests go on, but cannot grow. Shrink or delete some, or ask for a longer boost."
        return "\n".join([lead, *(f"- {line}" for line in over), advice])

    def _time(self, seconds: float) -> str:
        return datetime.fromtimestamp(seconds, self.zone).strftime("%Y-%m-%d %H:%M %Z")

    def _end_of(self, day: date) -> str:
        """Word the end of a day in the local zone. A policy's days are those of UTC."""
        return self._time(datetime.combine(day, time(23, 59), UTC).timestamp())


def _guest(cluster: Cluster, vmid: int) -> str:
    name = cluster.listed[vmid].name if vmid in cluster.listed else None
    return f"guest {vmid} ({name})" if name else f"guest {vmid}"
