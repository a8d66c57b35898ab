# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What an audit looks at: the cluster, the policy that it is judged by, and the usage of the accounts in question."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._policy.boosts import Boosted
from ..._policy.model import DamagedRecordError, Group, Quotas
from ..accounting.allocation import Allocation
from ..accounting.status import QuotaStatus, account_statuses, group_status, groups_by_member
from ..api.cluster import Cluster


class View:
    """The facts that all checks share: for the whole cluster or, with `accounts`, for those alone."""

    def __init__(self, cluster: Cluster, quotas: Quotas, accounts: Collection[str] | None = None) -> None:
        self.cluster = cluster
        # Reading a large cluster takes a while. What looks wrong is read again here, in case it was only under way.
        self.later = Cluster(cluster.client, cluster.permissions)
        self.quotas = quotas
        self.unboosted = quotas.unboosted if isinstance(quotas, Boosted) else quotas
        self.whole = accounts is None
        self.accounts = set(quotas.accounts if accounts is None else accounts)
        self.owners = quotas.owners
        self.pools = {account: pool for pool, account in self.owners.items()}
        self.groups, self.admins, self.policy_damage = self._cluster_policy()
        self.groups_of = groups_by_member(self.groups)

        self.guests = [g for g in cluster.listed.values() if self.whole or self.owner_of(g.vmid) in self.accounts]
        cluster.prefetch_guests(guest.vmid for guest in self.guests)
        self.statuses = account_statuses(cluster, quotas, self.accounts, self.groups, every_guest=self.whole)
        self.group_statuses = {group.name: group_status(group, self.statuses, quotas.accounts) for group in self.groups}
        self.records = [status.record for status in self.statuses.values() if status.record]

    def allocations(self) -> Iterator[tuple[QuotaStatus, int, Allocation]]:
        """Yield each account's guests: the account's status, the VMID, and what the guest takes."""
        for status in self.statuses.values():
            yield from ((status, vmid, allocation) for vmid, allocation in status.allocations.items())

    def owner_of(self, vmid: int | None) -> str | None:
        guest = self.cluster.listed.get(vmid) if vmid else None
        return self.owners.get(guest.pool) if guest and guest.pool else None

    def _cluster_policy(self) -> tuple[list[Group], Collection[str], str | None]:
        try:
            groups = [group for group in self.quotas.groups if self.whole or self.accounts.intersection(group.members)]
            return groups, self.quotas.admins, None
        except DamagedRecordError as error:
            return [], (), str(error)
