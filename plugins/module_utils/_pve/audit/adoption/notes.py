# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a proposal leaves for its reader to do."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from ...._core.dimensions import NET_RATE
from ...._core.findings import in_order, one_per_cause, some
from ...._policy.model import Policy
from ...api.cluster import Cluster
from ...api.listings import number, text
from ..excess_grants import wide_grants
from ..view import View
from .owners import NewAccount


def remarks(cluster: Cluster, policy: Policy, new: Mapping[str, NewAccount]) -> Iterator[str]:
    view = View(cluster, policy)
    if guests := [guest.vmid for guest in view.guests if guest.pool is None and not guest.template]:
        yield f"Guests in no pool count toward nobody: {some(sorted(guests))}. Add each to a pool, and propose again"
    if idle := [r.account for r in view.records if r.account in new and not cluster.members(r.pool)]:
        yield f"With no guests to go by, these accounts have limits of 0: {some(idle)}. Set them"
    people = {*policy.users, *(user for account in new.values() for user in account.people)}
    if disabled := _disabled(cluster, people):
        yield (
            f"These users are disabled or expired in Proxmox: {some(disabled)}. Their guests still count. "
            "If they have left, transfer or remove the guests, and take them out"
        )
    if any(record.private_storage for record in view.records):
        yield "The cluster does not store `private-storage`. Add it, or provisioning leaves the hard caps as they are"
    for status, vmid, allocation in view.allocations():
        for meter, what, fix in allocation.unbounded():
            if meter.dimension is not NET_RATE:
                yield f"{status.name}: in guest {vmid}, {what}, so the limit covers the most that it could take: {fix}"
    for each in in_order(one_per_cause(wide_grants(view))):
        if each.severity != "info":
            yield f"Provisioning leaves an ACL that the audit will report. {each.message}"


def _disabled(cluster: Cluster, people: Collection[str]) -> list[str]:
    return sorted(
        text(row, "userid")
        for row in cluster.client.rows("/access/users", "userid")
        if text(row, "userid") in people
        if str(row.get("enable", 1)) == "0" or 0 < number(row, "expire", 0) < cluster.now
    )
