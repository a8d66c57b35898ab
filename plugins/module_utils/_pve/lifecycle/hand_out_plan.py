# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which accounts lack their clone of a template, and the requests that would make it: on which node and storage."""

from __future__ import annotations

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ..._core.errors import BadRequestError, QuotaError, RefusedError
from ..._policy.model import Record
from ..._policy.names import NODE_NAME
from ..admission.payer import Payer
from ..admission.rounds import Round
from ..admission.vmids import candidates
from ..api.cluster import Cluster
from ..api.guests import LXC, Guest, drives
from ..api.listings import FILE_STORAGES
from ..gated.sources import may_copy
from ..pricing.request import Request
from ..store.holds import Hold
from ..store.maintenance import in_maintenance
from ..store.published import published_in
from ..store.quotas import quotas_for

_GUEST_NAME = re.compile(rf"{NODE_NAME.pattern}(?:\.{NODE_NAME.pattern})*")  # a DNS name
_LONGEST_NAME = 255
_WITHOUT_LINKED_CLONES = ("lvm", "iscsi", "iscsidirect")


@dataclass(frozen=True)
class CloneOrder:
    template: int
    policies: Sequence[str]
    name: str | None = None  # None: the template's
    nodes: Sequence[str] = ()  # none: all that will do
    full: bool = False


def accounts_of(cluster: Cluster, policies: Collection[str]) -> list[str]:
    """List the accounts of these policies, and those whose record is too damaged to name its policy."""
    published = published_in(cluster)
    labels = {account: published.labels(account) for account in sorted(published.accounts)}
    known = {each.policy for each in labels.values() if each.policy}
    if not policies or not known.issuperset(policies):
        problem = f"No account is of the policy {min(set(policies) - known)}" if policies else "Name a policy"
        raise BadRequestError(f"{problem}. The cluster's named policies are: {', '.join(sorted(known)) or 'none'}")
    return [account for account, each in labels.items() if each.policy in policies or each.policy_lost]


class Planner:
    """Spreads the clones of one order. It remembers where they are, and the nodes that denied an account."""

    def __init__(self, cluster: Cluster, order: CloneOrder) -> None:
        self.order = order
        self.template = _template(cluster, order.template)
        self.name = order.name or self.template.name
        if len(self.name) > _LONGEST_NAME or not _GUEST_NAME.fullmatch(self.name):
            raise BadRequestError(f"{self.name!r} is no name for a guest: use letters, digits, inner hyphens and dots")
        if unknown := sorted(set(order.nodes).difference(cluster.nodes)):
            raise BadRequestError(f"There is no node {unknown[0]}; the cluster has {', '.join(sorted(cluster.nodes))}")
        self.placed: dict[str, str] = {}  # account -> the node of its clone
        self.confined = False  # some clone had to stay on the template's node
        self._denied_on: dict[str, set[str]] = defaultdict(set)
        self._key = hashlib.sha256(f"hand out {self.name}".encode()).hexdigest()[:12]
        volumes = [(drive.volume.storage, drive.cdrom) for drive in drives(self.template.current) if drive.volume]
        self._disk_storages = {storage for storage, cdrom in volumes if not cdrom}
        self._media_storages = {storage for storage, cdrom in volumes if cdrom}

    def clone_in(self, cluster: Cluster, pool: str) -> int | None:
        """The pool's guest of this name. The cluster's list of names lags, so it serves only for a node that is off."""
        for listed in (cluster.listed[vmid] for vmid in cluster.members(pool) if vmid != self.template.vmid):
            off = listed.node not in cluster.online_nodes
            guest = listed if off and listed.name else cluster.guest(listed.vmid)
            if guest and (guest.name or "").lower() == self.name.lower():
                return listed.vmid
        return None

    def rivals(self, holds: Iterable[Hold], account: str) -> list[Hold]:
        """The holds of other runs that hand this account a guest of this name."""
        theirs = (hold for hold in holds if hold.claim.account == account)
        return [hold for hold in theirs if any(part.retry_key == self._key for part in hold.claim.guests.values())]

    def requests(self, round_: Round, record: Record, taken: set[int]) -> list[Request]:
        """Plan a clone, and a migration if Proxmox cannot clone to its node. Its VMID is added to `taken`."""
        cluster, source = round_.cluster, self.template
        if cluster.listed[source.vmid].pool != record.pool and not may_copy(source.vmid, record, cluster):
            raise RefusedError(f"{record.account}: its record does not list {source.vmid} under `templates`")
        storage = self._other_storage(cluster, record)
        full = bool(self.order.full or storage) or not self._can_link(cluster)
        needed = {*self._media_storages, *([storage] if storage else self._disk_storages)}
        direct = all(cluster.storage(each).shared for each in (*needed, *self._disk_storages))
        node = self._node(cluster, record, needed, movable=direct or self._movable(cluster, full))
        moves = not direct and node != source.node

        payer = Payer(record.account, quotas_for(cluster, None), record, vmids=record.pins.vmids)
        (vmid,) = candidates(round_, payer, taken)
        taken.add(vmid)
        self.placed[record.account] = node
        params = {
            "newid": vmid,
            "hostname" if source.type == LXC else "name": self.name,
            "pool": record.pool,
            "full": full or moves,  # a linked clone cannot leave its base
            "storage": storage,
            "target": node if direct and node != source.node else None,
        }
        clone = Request("clone", source.type, source.node, source.vmid, params, retry_key=self._key)
        return [clone, Request("migrate", source.type, source.node, vmid, {"target": node})] if moves else [clone]

    def avoid_node(self, account: str) -> None:
        self._denied_on[account].add(self.placed[account])

    def _other_storage(self, cluster: Cluster, record: Record) -> str | None:
        """Where the disks go if the account has no room on the template's storage: its private one first."""
        pinned = record.pins.storages
        allowed = [each for each in record.storages if pinned is None or each in (*pinned, record.private_storage)]
        if self._disk_storages.issubset(allowed):
            return None
        content = "rootdir" if self.template.type == LXC else "images"
        found = (cluster.storages[each] for each in allowed if each in cluster.storages)
        usable = [each.name for each in found if content in each.content and each.on(self.template.node)]
        return record.private_storage if record.private_storage in usable else next(iter(usable), None)

    def _can_link(self, cluster: Cluster) -> bool:
        """Whether the disks allow linked clones. In a folder one is a qcow2 file, which a container cannot mount."""
        never = {*_WITHOUT_LINKED_CLONES, *(set(FILE_STORAGES) - {"btrfs"} if self.template.type == LXC else ())}
        return never.isdisjoint(cluster.storage(each).type for each in self._disk_storages)

    def _movable(self, cluster: Cluster, full: bool) -> bool:
        """Whether a clone may be migrated: if nodes were named, or else if it is full and has no local ISO image."""
        return bool(self.order.nodes) or (full and all(cluster.storage(each).shared for each in self._media_storages))

    def _node(self, cluster: Cluster, record: Record, storages: Collection[str], *, movable: bool) -> str:
        """Choose the usable node that has the fewest of these clones."""
        wanted, pinned, closed = self.order.nodes or list(cluster.nodes), record.pins.nodes, in_maintenance(cluster)
        nodes = [
            node
            for node in wanted
            if node in cluster.online_nodes
            and node not in (*closed, *self._denied_on[record.account])
            and (pinned is None or node in pinned)
            and all(cluster.storage(each).on(node) for each in storages)
        ]
        if not movable and self.template.node in nodes:
            self.confined |= len(nodes) > 1
            return self.template.node
        if not (movable and nodes):
            raise NoNodeError(
                f"{record.account}: none of the nodes {', '.join(wanted if movable else [self.template.node])} is "
                f"online, out of maintenance, among its `allowed-nodes`, and has the storages for its disks"
            )
        counts = Counter(self.placed.values())
        return min(nodes, key=lambda node: (counts[node], node))


class NoNodeError(RefusedError):
    """No node is left for an account's clone."""


def _template(cluster: Cluster, vmid: int) -> Guest:
    guest = cluster.guest(vmid)
    if guest is None or not guest.is_template:
        raise QuotaError(f"Guest {vmid} is not a template" if guest else f"There is no template {vmid}")
    return guest
