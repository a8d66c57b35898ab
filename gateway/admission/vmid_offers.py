# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which VMID to offer a user: one that a create will accept, and that nobody else is being offered.

Gateways share no memory. So the users who draw on one range take turns in it, by their names: of three users, the
first is offered its 1st, 4th and 7th VMID. Every gateway comes to the same turns.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain

from ...plugins.module_utils._core.errors import RefusedError
from ...plugins.module_utils._core.grouping import grouped
from ...plugins.module_utils._policy.model import DamagedRecordError, Record
from ...plugins.module_utils._pve.accounting import retired
from ...plugins.module_utils._pve.admission.rounds import Round
from ...plugins.module_utils._pve.admission.vmids import free_vmids, usable_vmids
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.listings import number
from ...plugins.module_utils._pve.api.observation import once
from ...plugins.module_utils._pve.store.quotas import quotas_for
from .new_guests import accounts_of, users_with_accounts

# A create that follows an offer has its hold, or its answer, within this long.
OFFER_SECONDS = 30


class Offers:
    """Remembers its recent offers, so that one user's parallel calls get different ones too. For one thread."""

    def __init__(self) -> None:
        self._made: dict[int, float] = {}  # VMID -> when, on the monotonic clock; the oldest first

    def make(self, seen: Round, user: str) -> int:
        now = time.monotonic()
        self._made = {vmid: when for vmid, when in self._made.items() if when > now - OFFER_SECONDS}
        record = _default_account(seen.cluster, user)
        within = (record and _range_of(seen.cluster, user, record)) or _clusters_range(seen.cluster)
        vmid = next(self._in_order(seen, user, record.account if record else None, within), None)
        if vmid is None:
            raise RefusedError(
                f"{user}: no VMID from {within.start} to {within.stop - 1} is free. Delete a guest, or ask for a "
                "wider vmid-range"
            )
        self._made.pop(vmid, None)
        self._made[vmid] = now
        return vmid

    def _in_order(self, seen: Round, user: str, account: str | None, within: range) -> Iterator[int]:
        """Yield VMIDs from the user's own turns, then from the whole range, then those offered the longest ago."""
        turns = within[_turns(seen.cluster).get(user, slice(0))]
        offered = (range(vmid, vmid + 1) for vmid in self._made if vmid in within)
        return chain(
            usable_vmids(seen, None, turns, self._made),
            usable_vmids(seen, account, within, self._made),
            chain.from_iterable(usable_vmids(seen, account, one) for one in offered),
        )


def why_unusable(seen: Round, user: str, vmid: int) -> str | None:
    """Say why a create with this VMID would be refused in each of the user's accounts, beyond what Proxmox knows.

    Tools try the next VMID on reading "VM N already exists", and give up on any other answer.
    """
    cluster = seen.cluster
    if vmid in cluster.listed:
        return None
    records = accounts_of(cluster, user)
    accounts = [record.account for record in records] or [user]
    if retired.has_ownerless_backups(cluster, vmid) or all(retired.kept_from(cluster, vmid, a) for a in accounts):
        return f"VM {vmid} already exists as the backups of a deleted guest"
    if not any(free_vmids(seen, [vmid])) and not any(vmid in seen.holds.creating(a) for a in accounts):
        return f"VM {vmid} already exists as a guest that is reserved or being created"
    ranges = [_range_of(cluster, user, record) for record in records]
    if ranges and all(each and vmid not in each for each in ranges):
        allowed = " and ".join(dict.fromkeys(f"{each[0]} to {each[-1]}" for each in ranges if each))
        return f"VMID {vmid} is outside the vmid-range {allowed}"
    return None


def _default_account(cluster: Cluster, user: str) -> Record | None:
    """Pick the user's own account, or their only one. Of several, one with a range, so that the offer suits it."""
    records = accounts_of(cluster, user)
    if len(records) == 1 or (records and records[0].account == user):
        return records[0]
    return next((record for record in records if _range_of(cluster, user, record)), None)


def _range_of(cluster: Cluster, user: str, record: Record) -> range | None:
    """Find the user's VMIDs in this account. In a project with no `vmid-range`, the member's own applies."""
    own = record if record.pins.vmids else quotas_for(cluster, None).record(user)
    return own.pins.vmids if own else None


@once
def _clusters_range(cluster: Cluster) -> range:
    """The datacenter's "Next Free VMID Range"."""
    bounds = cluster.client.row("/cluster/options").get("next-id") or {}
    return range(number(bounds, "lower", 100), number(bounds, "upper", 1_000_000))


@once
def _turns(cluster: Cluster) -> Mapping[str, slice]:
    """Give each user a slice of their range: every nth VMID, where n users draw on it."""
    ranges: dict[str, range | None] = {}
    for user in sorted(users_with_accounts(cluster)):
        with suppress(DamagedRecordError):
            if accounts_of(cluster, user):
                record = _default_account(cluster, user)
                ranges[user] = _range_of(cluster, user, record) if record else None
    sharers = grouped((within, user) for user, within in ranges.items()).values()
    return {user: slice(place, None, len(users)) for users in sharers for place, user in enumerate(users)}
