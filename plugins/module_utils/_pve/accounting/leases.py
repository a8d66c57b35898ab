# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""When a running guest will be shut down. `reclaim`, the pages and refusals all take that from here."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ..._policy.leases import HOURS, LEASE, PCI_HOURS, lease_seconds, leases_devices
from ..._policy.model import Record
from ..api.cluster import Cluster
from ..api.guests import pci_devices
from ..api.running import uptime
from ..store.leases import DAMAGED, ENDED, RENEWED, LeaseDecision, Marks, owner_tag, read_decisions, read_ledger
from ..store.quotas import quotas_for

LONGEST_NOTICE = 24 * 3600
# A warning that only had to wait for the timer's next run does not put the end off.
_TIMER_SECONDS = 900
# The start is worked out from an uptime, which can be 10 s old and comes from another node's clock.
_SLACK_SECONDS = 120


@dataclass(frozen=True)
class Lease:
    """A running guest's lease at the time `now`."""

    vmid: int
    account: str
    now: int
    started: int
    seconds: int
    renewable: bool
    stored: Marks
    shutdown: LeaseDecision | None = None  # it is being shut down

    @property
    def notice(self) -> int:
        return min(self.seconds // 4, LONGEST_NOTICE)

    @property
    def due(self) -> int:
        """The end, if the warning comes in time."""
        return max(self.started, self.stored.renewed if self.renewable else 0) + self.seconds

    @property
    def marks(self) -> Marks:
        """Those that still hold. A warning that names an earlier end was for an earlier lease, or an earlier guest."""
        promised = self.stored.promised
        # So was one that came too early for this lease, if the guest may have started since: it now has a device.
        early = self.now + self.notice + _SLACK_SECONDS < promised < self.started + LONGEST_NOTICE + _SLACK_SECONDS
        warned = promised >= self.due - min(_SLACK_SECONDS, self.notice) and not early
        renewed = self.stored.renewed if self.stored.renewed > self.started else 0
        return Marks(self.stored.owner, renewed, promised if warned else 0)

    @property
    def end(self) -> int:
        """The earliest time of its shutdown. Nobody is stopped before the time of a warning has passed."""
        if self.marks.promised:
            return self.marks.promised
        late = self.now + self.notice - self.due
        return self.due if late <= min(_TIMER_SECONDS, self.notice // 2) else self.now + self.notice

    @property
    def near(self) -> bool:
        return bool(self.marks.promised) or self.now >= self.due - self.notice

    @property
    def needs_warning(self) -> bool:
        return self.near and not self.marks.promised

    @property
    def over(self) -> bool:
        return 0 < self.marks.promised <= self.now


def lease_of(cluster: Cluster, record: Record, vmid: int, *, exact: bool = True) -> Lease | None:
    """Find a running guest's lease, if it has one. Unless `exact`, its node is not asked, and the list may lag."""
    if LEASE not in record.document or (listed := cluster.listed.get(vmid)) is None:
        return None
    if (ran := uptime(cluster, listed) if exact else listed.uptime) is None:
        return None
    guest = cluster.guest(vmid) if leases_devices(record) else None
    has_device = bool(guest and pci_devices(guest.current))
    if (seconds := lease_seconds(record, PCI_HOURS if has_device else HOURS)) is None:
        return None
    started, marks = cluster.now - ran, marks_of(cluster, record.account, vmid)
    lease = Lease(vmid, record.account, cluster.now, started, seconds, not has_device, marks)
    ends = (each for each in read_decisions(cluster).get(vmid, ()) if each.kind == ENDED and each.owner == marks.owner)
    return replace(lease, shutdown=next((each for each in ends if each.at >= lease.end), None)) if lease.over else lease


def record_of(cluster: Cluster, vmid: int) -> Record | None:
    """The published record of the account that has this guest."""
    quotas, listed = quotas_for(cluster, None), cluster.listed.get(vmid)
    return quotas.record_of_pool(listed.pool) if listed else None


def marks_of(cluster: Cluster, account: str, vmid: int) -> Marks:
    """The ledger's marks with the renewals since, as far as they are this account's."""
    owner, marks = owner_tag(account), read_ledger(cluster).marks.get(vmid)
    marks = marks if marks and marks.owner == owner else Marks(owner)
    for each in read_decisions(cluster).get(vmid, ()):
        if each.kind == DAMAGED:  # it may have been a renewal
            marks = marks._replace(promised=0)
        elif each.kind == RENEWED and each.owner == owner and each.at > marks.renewed:
            marks = Marks(owner, each.at)
    return marks


def in_utc(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")
