# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit what provisioning keeps in `user.cfg`: missing ACLs, edited roles, and the size of the file."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.amounts import KIB
from ..._core.findings import Finding, Repeat, some
from ..._policy.keys import MANAGER_GROUPS, MEMBER_GROUPS
from ..._policy.model import Record
from ..access import size
from ..access.directory import Directory, directory_of, hidden_paths
from ..access.grants import (
    Holder,
    holder_of,
    holders_of,
    is_ours,
    union_of_grants,
    users_named_in,
    wanted_grants,
    zones_in,
)
from ..access.inheritance import Loss, due_grants
from ..access.roles import BOOST_ROLES, NET, PIPELINE_ROLES, TEMPLATE, USER_ROLES, VM_USER, supported_roles
from ..access.snapshot import GROUP, USER, Grant, Snapshot
from ..access.spellings import read_spellings
from .findings import PROVISION, Skipped, finding, of_account, shared
from .view import View

NEARLY_FULL_PERCENT = 80
_INESSENTIAL = frozenset({"Pool.Audit", "VM.GuestAgent.Audit"})


def missing_grants(view: View) -> Iterator[Finding]:
    """Find the grants that a record calls for and the cluster lacks. One that provisioning rightly skips is fine."""
    directory = directory_of(view.cluster)
    snapshot, zones = directory.snapshot, zones_in(directory.snapshot.acl)
    spellings = read_spellings(view.cluster, snapshot.users, users_named_in(view.records))
    due = due_grants(snapshot, union_of_grants(view.records, zones, spellings))
    for record in view.records:
        absent = {holder for holder in holders_of(record, spellings) if not _exists(snapshot, holder)}
        yield from (_no_such_holder(record, holder) for holder in absent)
        for grant, propagates in wanted_grants(record, zones, spellings).items():
            if holder_of(grant) in absent:
                continue
            if grant in snapshot.acl:
                yield from _wrong_propagation(snapshot, record, grant, propagates)
                yield from _shadowed(directory, record, grant)
            elif grant in due.skipped:
                yield from _skipped(directory, record, grant, due.skipped[grant])
            else:
                on_pool = grant._replace(path=f"/pool/{record.pool}", role=VM_USER)
                yield _missing_grant(view, record, grant, alone=on_pool in snapshot.acl)


def _exists(snapshot: Snapshot, holder: Holder) -> bool:
    return holder.name in (snapshot.groups if holder.kind == GROUP else snapshot.users)


def _no_such_holder(record: Record, holder: Holder) -> Finding:
    fix = f"{PROVISION} (with `create_users: false`, sync the realm first), or"
    if holder.kind == GROUP:
        key = MEMBER_GROUPS if holder.name in record.member_groups else MANAGER_GROUPS
        words = f"its group {holder.name} is no group of Proxmox. Sync the realm, or take it off `{key}`"
    elif holder.name in record.managers and holder.name not in record.users:
        words = f"its manager {holder.name} is no user of Proxmox. {fix} take them off `managers`"
    elif record.project:
        words = f"its member {holder.name} is no user of Proxmox. {fix} take them off `members`"
    else:
        return shared("missing_acl", record.account, f"has a record, but is no user of Proxmox. {fix} offboard them")
    return shared("missing_acl", record.account, words, holder.name)


def _named(record: Record, grant: Grant) -> str:
    place = f"bridge {grant.path.split('/', 4)[-1]}" if grant.role == NET else grant.path
    own = grant.who.casefold() == record.account.casefold()
    return f"the role {grant.role} on {place}" + ("" if own else f" for {grant.kind} {grant.who}")


def _wrong_propagation(snapshot: Snapshot, record: Record, grant: Grant, propagates: bool) -> Iterator[Finding]:
    if snapshot.acl[grant] != propagates:
        fix = f"must {'' if propagates else 'not '}propagate. {PROVISION}"
        one = shared("missing_acl", record.account, f"{_named(record, grant)} {fix}", grant.path)
        yield one._replace(repeat=Repeat(grant.role, grant.path, f"the role {grant.role} on", fix))


def _lacks(directory: Directory, user: str, grant: Grant) -> frozenset[str]:
    """List what the user lacks, but for harmless gaps: Proxmox's own guest roles do not show the pool."""
    return USER_ROLES[grant.role] - _INESSENTIAL - directory.access.privileges(user, grant.path)


def _shadowed(directory: Directory, record: Record, grant: Grant) -> Iterator[Finding]:
    """Report a user's own ACL that hides their project's grant. On one path, it replaces the ACLs of their groups."""
    for user in directory.reached_by(grant) if grant.kind == GROUP else ():
        own = [each for each in directory.grants[user] if (each.kind, each.path) == (USER, grant.path)]
        # A role that was edited lacks privileges too, and is a finding of its own.
        if own and (lacking := _lacks(directory, user, grant) & directory.gives(grant)):
            fix = (
                PROVISION if all(map(is_ours, own)) else f"Run `{own[0].removal}`, or give them {grant.role} there too"
            )
            words = (
                f"{user} has the role {some([each.role for each in own])} on {grant.path}, which "
                f"hides the role {grant.role} of their group {grant.who}, so they lack {some(sorted(lacking))}. {fix}"
            )
            yield of_account("shadowed_acl", record.account, words, f"{user} {grant.path}")


def _skipped(directory: Directory, record: Record, grant: Grant, loss: Loss) -> Iterator[Finding]:
    if any(_lacks(directory, user, grant) for user in directory.reached_by(grant)):
        inherited = ", ".join(sorted(loss.inherited))
        fault = f"missing, since it would replace the inherited {inherited}. Narrow that ACL, and provision again"
        words = f"{_named(record, grant)} is {fault}"
        yield of_account("missing_acl", record.account, words, inherited, f"a grant is {fault}")


def _missing_grant(view: View, record: Record, grant: Grant, *, alone: bool) -> Finding:
    """Report a missing grant. `alone` says that the grant on the pool is still there, which rules out a realm sync."""
    if grant.role == TEMPLATE and alone:
        vmid = int(grant.path.rpartition("/")[2])
        if vmid in view.cluster.listed:
            why = f"as after template {vmid} was rebuilt: Proxmox removes a guest's ACLs with it. {PROVISION}"
        else:
            why = f"and template {vmid} does not exist. Build it and provision again, or take it off `templates`"
        return shared("missing_acl", record.account, f"the role {TEMPLATE} on {grant.path} is missing, {why}", vmid)
    fault = f"missing, as after a realm sync that removes ACLs. {PROVISION}"
    cause = f"grants that their records call for are {fault}"
    return of_account("missing_acl", record.account, f"{_named(record, grant)} is {fault}", cause=cause)


def edited_roles(view: View) -> Iterator[Finding]:
    roles = directory_of(view.cluster).snapshot.roles
    for role, wanted in (supported_roles(roles) | BOOST_ROLES | PIPELINE_ROLES).items():
        if (now := roles.get(role, wanted)) != wanted:
            edits = {"has gained": now - wanted, "has lost": wanted - now}
            words = " and ".join(f"{verb} {some(sorted(names))}" for verb, names in edits.items() if names)
            fix = "Run the pipeline_account playbook" if role in PIPELINE_ROLES else PROVISION
            yield finding("edited_role", None, f"The role {role} {words}. {fix}", role)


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
    directory_of(view.cluster)  # so that an account which cannot read ACLs is told that once
    if paths := hidden_paths(view.cluster):
        yield Skipped(
            some(paths),
            "An ACL there takes VM.Audit, Pool.Audit or Datastore.Audit from the "
            "API account, so Proxmox leaves it out of listings. Remove that ACL",
        )
