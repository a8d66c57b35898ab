# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Proxmox's users, groups and ACLs, by the user whom each grant reaches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..._core.errors import QuotaError
from ..._policy.accounts import ROOT
from ..api.cluster import Cluster
from ..api.observation import once
from .permissions import Access
from .roles import PIPELINE_ROLES
from .snapshot import TOKEN, Grant, Snapshot, read_acl, read_snapshot

USE_GUESTS = frozenset({"VM.Allocate", "VM.Console", "VM.PowerMgmt"})


class Directory:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.access = Access(snapshot)
        self.pipelines = {grant.who for grant in snapshot.acl if grant.role in PIPELINE_ROLES}
        self.grants: dict[str, list[Grant]] = defaultdict(list)
        for grant in snapshot.acl:
            for user in self.reached_by(grant):
                self.grants[user].append(grant)

    def reached_by(self, grant: Grant) -> Sequence[str]:
        return [grant.user] if grant.user else self.snapshot.groups.get(grant.who, ())

    def gives(self, grant: Grant) -> frozenset[str]:
        return self.snapshot.roles.get(grant.role, frozenset())

    def users_on(self, root: str) -> dict[str, set[str]]:
        """For each pool or guest beneath `root`, the ordinary users whom an ACL on it lets use guests."""
        users = defaultdict(set)
        for user, grants in self.grants.items():
            paths = {grant.path for grant in grants if grant.path.startswith(root) and grant.kind != TOKEN}
            if user not in self.pipelines and not self.is_administrator(user):
                for path in paths:
                    if self.access.privileges(user, path) & USE_GUESTS:
                        users[path.removeprefix(root)].add(user)
        return users

    def is_administrator(self, user: str) -> bool:
        return user == ROOT or "Permissions.Modify" in self.access.privileges(user, "/")


@once
def directory_of(cluster: Cluster) -> Directory:
    return Directory(read_snapshot(cluster))


def hidden_paths(cluster: Cluster) -> list[str]:
    """The guests, pools and storages that an ACL keeps out of the API account's listings."""
    needs = {"vms": "VM.Audit", "pool": "Pool.Audit", "storage": "Datastore.Audit"}
    permissions = cluster.permissions
    return sorted(
        {
            grant.path
            for grant in read_acl(cluster)
            if (need := needs.get(grant.path.split("/")[1]))
            if need not in permissions.on(grant.path) or (grant.role == "NoAccess" and permissions.omits(grant.path))
        }
    )


@once
def may_hide_guests(cluster: Cluster) -> bool:
    """Whether an ACL could hide a guest from the API account. If none can, no pool need be asked for its members."""
    try:
        # Whoever it names, since the token's privileges may have been read before it was granted.
        barred = any(grant.role == "NoAccess" and grant.path.startswith("/vms/") for grant in read_acl(cluster))
        return barred or bool(hidden_paths(cluster))
    except QuotaError:
        return True
