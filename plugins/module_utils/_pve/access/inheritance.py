# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A grant replaces the roles that are inherited on its path. Find the grants that can be given without harm."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._policy.accounts import ROOT
from .permissions import Access
from .roles import AUDITOR, USER_ROLES, supported_roles
from .snapshot import GROUP, USER, Acl, Grant, Snapshot

# The privileges that Proxmox checks on each kind of path, besides Permissions.Modify.
_FAMILIES = {"pool": "Pool", "vms": "VM", "storage": "Datastore", "sdn": "SDN", "mapping": "Mapping"}
# A pool's privileges are added to those on its guests and storages.
_POOL_MEMBERS = {"VM": "/vms/*", "Datastore": "/storage/*"}


class Loss(NamedTuple):
    user: str
    privileges: frozenset[str]
    inherited: frozenset[str]  # the roles that give them


@dataclass
class DueGrants:
    granted: dict[Grant, bool] = field(default_factory=dict)
    skipped: dict[Grant, Loss] = field(default_factory=dict)  # since this would be lost
    needless: set[Grant] = field(default_factory=set)  # skipped too, but the user has their privileges anyway


def due_grants(snapshot: Snapshot, wanted: Acl) -> DueGrants:
    """The grants that take no privilege away. Groups come first, as a user's own grant replaces their groups'."""
    due = DueGrants()
    roles = {**snapshot.roles, **supported_roles(snapshot.roles)}
    others = {grant: flag for grant, flag in snapshot.acl.items() if grant not in wanted and grant.role != AUDITOR}
    for kind in (GROUP, USER):
        access = Access(replace(snapshot, roles=roles, acl=others | due.granted))
        by_place: dict[tuple[str, str], dict[Grant, bool]] = defaultdict(dict)
        for grant, propagates in wanted.items():
            if grant.kind == kind:
                by_place[grant.path, grant.who][grant] = propagates
        for grants in by_place.values():
            _grant_or_skip(snapshot, access, roles, grants, due)
    return due


def _grant_or_skip(
    snapshot: Snapshot, access: Access, roles: Mapping[str, frozenset[str]], grants: Acl, due: DueGrants
) -> None:
    """Decide on the grants of one user or group on one path."""
    first, propagates = next(iter(grants.items()))
    losses = list(_losses(snapshot, access, first, {grant.role for grant in grants}, propagates))
    harms = [loss for loss in losses if not loss.privileges <= roles[AUDITOR]]
    exists = any(grant in snapshot.acl for grant in grants)
    if losses and first.kind == USER:
        has = access.privileges(first.who, first.path)
        hides_ours = not losses[0].inherited.isdisjoint(USER_ROLES)
        if all(roles[grant.role] <= has for grant in grants) and (hides_ours or not exists):
            due.skipped |= dict.fromkeys(grants, losses[0])
            due.needless.update(grants)
            return
    if harms and not exists:
        due.skipped |= dict.fromkeys(grants, harms[0])
        return
    due.granted |= grants
    if len(harms) < len(losses):
        due.granted[first._replace(role=AUDITOR)] = propagates


def _losses(
    snapshot: Snapshot, access: Access, grant: Grant, roles: Collection[str], propagates: bool
) -> Iterator[Loss]:
    """The privileges that these grants would take from their holders. No ACL reduces root@pam."""
    members = (user for user in snapshot.groups.get(grant.who, ()) if user != ROOT)
    for user in members if grant.kind == GROUP else [grant.who]:
        lost = access.lost(user, grant.path, roles, propagates, kind=grant.kind)
        if missed := frozenset(privilege for privilege in lost if _matters(access, user, grant.path, privilege)):
            yield Loss(user, missed, frozenset(access.roles(user, grant.path)))


def _matters(access: Access, user: str, path: str, privilege: str) -> bool:
    """Whether the user would miss this privilege: Proxmox checks it on this path, and it has no other source."""
    kind, family = path.split("/")[1], privilege.partition(".")[0]
    if kind == "pool" and family in _POOL_MEMBERS:
        return privilege not in access.privileges(user, _POOL_MEMBERS[family])
    return family in (_FAMILIES[kind], "Permissions")
