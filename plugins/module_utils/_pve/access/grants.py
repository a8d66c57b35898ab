# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The grants that records call for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..._policy.grants import BRIDGES, GRANTS
from ..._policy.model import Record
from ..._policy.networks import bridge_of
from . import roles
from .snapshot import GROUP, TOKEN, USER, Acl, Grant
from .spellings import Spellings

_PLAIN_BRIDGES = "localnetwork"


class Holder(NamedTuple):
    """A user or a Proxmox group."""

    kind: str
    name: str


def wanted_grants(record: Record, zones: Mapping[str, str], spellings: Spellings) -> Acl:
    """The ACL entries that a record calls for. `zones` gives the SDN zone of each VNet."""
    # A bridge's VLAN tags lie beneath it. A pool's sub-pools do too, but would escape accounting.
    return {
        Grant(path, name, role, kind): role == roles.NET
        for (kind, name), theirs in sorted(holders_of(record, spellings).items())
        for path, role in roles_of(theirs, zones)
    }


def union_of_grants(records: Collection[Record], zones: Mapping[str, str], spellings: Spellings) -> Acl:
    """The ACL entries of these records. Of two ids that are one user, only Proxmox's own spelling counts."""
    accounts = {record.account for record in records}
    counted = (record for record in records if spellings.get(record.account) not in accounts)
    return {grant: flag for record in counted for grant, flag in wanted_grants(record, zones, spellings).items()}


def holders_of(record: Record, spellings: Spellings) -> dict[Holder, Record]:
    """Who gets a record's grants, each with the record as it holds for them: it is never locked for a manager."""

    def holders(users: Iterable[str], groups: Iterable[str]) -> list[Holder]:
        spelled = filter(None, (spellings.get(user, user) for user in users))
        return [*(Holder(USER, user) for user in spelled), *(Holder(GROUP, group) for group in groups)]

    unlocked = replace(record, expired_after=None) if record.locked else record
    managers = dict.fromkeys(holders(record.managers, record.manager_groups), unlocked)
    return managers | dict.fromkeys(holders(record.users, record.member_groups), record)


def users_named_in(records: Iterable[Record]) -> set[str]:
    """The users who get these records' grants by name."""
    return {user for record in records for user in (*record.users, *record.managers)}


def holder_of(grant: Grant) -> Holder:
    return Holder(grant.kind, grant.who)


def is_ours(grant: Grant) -> bool:
    """Whether provisioning may revoke this grant, if it manages the user or group that has it."""
    return grant.kind != TOKEN and grant.role in roles.USER_ROLES


def zones_in(acl: Acl) -> dict[str, str]:
    """The zones that existing grants name. Listing the VNets takes SDN.Audit, which not every caller has."""
    paths = (grant.path.split("/") for grant in acl if grant.role == roles.NET)
    return {parts[4]: parts[3] for parts in paths if len(parts) > 4}  # /sdn/zones/ZONE/BRIDGE[/TAG]


def roles_of(record: Record, zones: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each path and role that the record calls for."""
    pool = f"/pool/{record.pool}"
    if record.locked or record.gated:
        yield pool, roles.VIEWER if record.locked else roles.GATED
        return
    yield pool, roles.VM_USER
    for kind in GRANTS:
        for target in kind.targets_of(record):
            zone = f"/{zones.get(bridge_of(target), _PLAIN_BRIDGES)}" if kind.root == BRIDGES else ""
            yield f"{kind.root}{zone}/{target}", kind.role
