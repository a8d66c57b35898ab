# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything that a plan is made from, read before planning so that planning needs no I/O."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ..._core.grouping import grouped
from ..access.grants import Holder, holder_of, is_ours, users_named_in, zones_in
from ..access.roles import TEMPLATE
from ..access.snapshot import Snapshot, read_zones
from ..access.spellings import Spellings, read_spellings
from ..api.cluster import Cluster
from ..store.published import Published
from .desired import DesiredState
from .removal import find_occupied, vacated_pools


@dataclass(frozen=True)
class Facts:
    snapshot: Snapshot
    published: Published
    spellings: Spellings
    zones: Mapping[str, str]  # VNet -> its SDN zone
    occupied: Mapping[str, str]  # the ACL path of a vacated pool or storage -> why it is not known to be empty
    guest_pools: Mapping[str, str | None]  # a guest's own ACL path -> its pool; empty if nobody has a grant on one

    @cached_property
    def granted_on_pool(self) -> Mapping[str, list[Holder]]:
        """By pool, who has one of our roles there."""
        ours = (grant for grant in self.snapshot.acl if is_ours(grant) and grant.path.startswith("/pool/"))
        return grouped((grant.path.removeprefix("/pool/"), holder_of(grant)) for grant in ours)


def read_facts(cluster: Cluster, snapshot: Snapshot, published: Published, desired: DesiredState) -> Facts:
    records = desired.policy.records.values()
    named = users_named_in([*records, *published.readable(published.accounts)])
    bridged = any(record.pins.bridges and not (record.gated or record.locked) for record in records)
    shared = any(grant.path.startswith("/vms/") and grant.role != TEMPLATE for grant in snapshot.acl)
    return Facts(
        snapshot,
        published,
        spellings=read_spellings(cluster, snapshot.users, {*named, *published.users}),
        zones=read_zones(cluster) if bridged else zones_in(snapshot.acl),
        occupied=find_occupied(cluster, snapshot, vacated_pools(published, desired)),
        guest_pools={f"/vms/{vmid}": guest.pool for vmid, guest in cluster.listed.items()} if shared else {},
    )
