# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit what provisioning keeps in `user.cfg`: missing ACLs, edited roles, and the size of the file."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.amounts import KIB
from ..._core.findings import Finding, some
from ..access import size
from ..access.directory import Directory, directory_of, hidden_paths
from ..access.grants import wanted_grants
from ..access.roles import NET, PIPELINE_ROLES, USER_ROLES, supported_roles
from ..access.snapshot import Grant
from .findings import PROVISION, Skipped, finding
from .view import View

NEARLY_FULL_PERCENT = 80


def missing_grants(view: View) -> Iterator[Finding]:
    directory = directory_of(view.cluster)
    # Listing VNets takes SDN.Audit, which a pipeline account lacks. The grants that exist name their zones too.
    paths = (grant.path.split("/") for grant in directory.snapshot.acl if grant.role == NET)
    zones = {parts[-1]: parts[-2] for parts in paths}
    for record in view.records:
        user = record.account
        if user not in directory.snapshot.users:
            fix = f"{PROVISION} (with `create_users: false`, sync the realm first), or offboard them"
            yield finding("missing_acl", user, f"{user}: has a record, but is no user of Proxmox. {fix}")
            continue
        for grant, propagates in wanted_grants(record, zones).items():
            if fault := _fault(directory, grant, propagates):
                place = f"bridge {grant.path.rpartition('/')[2]}" if grant.role == NET else grant.path
                yield finding("missing_acl", user, f"{user}: the role {grant.role} on {place} {fault}")


def _fault(directory: Directory, grant: Grant, propagates: bool) -> str | None:
    access, now = directory.access, directory.snapshot.acl.get(grant)
    if now is not None:
        return None if now == propagates else f"must {'' if propagates else 'not '}propagate. {PROVISION}"
    if not access.lost(grant.who, grant.path, [grant.role], propagates):
        return f"is missing, as after a realm sync that removes ACLs. {PROVISION}"
    if USER_ROLES[grant.role] <= access.privileges(grant.who, grant.path):
        return None
    inherited = ", ".join(sorted(access.roles(grant.who, grant.path)))
    return f"is missing, since it would replace the inherited {inherited}. Narrow that ACL, and provision again"


def edited_roles(view: View) -> Iterator[Finding]:
    roles = directory_of(view.cluster).snapshot.roles
    for role, wanted in (supported_roles(roles) | PIPELINE_ROLES).items():
        if (now := roles.get(role, wanted)) != wanted:
            edits = {"has gained": now - wanted, "has lost": wanted - now}
            words = " and ".join(f"{verb} {some(sorted(names))}" for verb, names in edits.items() if names)
            fix = PROVISION if role in USER_ROLES else "Run the pipeline_account playbook"
            yield finding("edited_role", None, f"The role {role} {words}. {fix}")


def user_cfg_size(view: View) -> Iterator[Finding]:
    pooled = [guest.vmid for guest in view.guests if guest.pool]
    taken = size.estimate(directory_of(view.cluster).snapshot, pooled)
    if (percent := taken * 100 // size.LIMIT) >= NEARLY_FULL_PERCENT:
        yield finding(
            "user_cfg_size",
            None,
            f"Proxmox's user.cfg takes about {taken // KIB} KiB, {percent}% of its limit. Provisioning stops at "
            f"{size.MOST_PERCENT}%, and a full one breaks the whole API. Remove unused users, pools and ACLs",
        )


def hidden_by_acls(view: View) -> Iterator[Skipped]:
    if paths := hidden_paths(view.cluster):
        yield Skipped(
            some(paths),
            "An ACL there takes VM.Audit, Pool.Audit or Datastore.Audit from the "
            "API account, so Proxmox leaves it out of listings. Remove that ACL",
        )
