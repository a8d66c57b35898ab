# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Remove all that the collection put on a cluster, but what holds data.

What is ours is told by general rules, and by no list of features: a role whose name starts with `UQ-`, a pool beneath
`uq`, a line in a pool's comment, a mark in a user's, and an account with a pipeline's grants and no others.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from ..._core.errors import QuotaError
from ..._core.findings import some
from ..._host.audit_log import AuditWriter
from ..._host.signals import StopSignals
from ..._policy import names
from ..._policy.model import HOLDS_POOL
from ..access.directory import directory_of, hidden_paths
from ..access.permissions import Access
from ..access.roles import HOLDS, USER_ROLES
from ..access.size import require_room
from ..access.snapshot import TOKEN, USER, USER_MARKS, Grant, Snapshot
from ..accounting.retired import in_force, is_spent
from ..api.client import path_of
from ..api.cluster import Cluster
from ..api.formats import token_user
from ..provisioning.apply import Outcome, apply, require_log_room, require_privileges, write
from ..provisioning.changes import Changes, changes_of
from ..provisioning.refusals import newer_formats
from ..provisioning.removal import find_occupied, remove_records
from ..provisioning.steps import MANAGE_ROLES, MANAGE_USERS, Step, needs_to_allocate, steps_through
from ..store import comments
from ..store.published import Published

_OURS, _COPY = "UQ-", "Kept-"


@dataclass(frozen=True)
class Uninstall:
    before: Snapshot
    after: Snapshot
    steps: list[Step]
    changes: Changes
    warnings: list[str]


def prepare(cluster: Cluster, *, keep_access: bool, will_write: bool) -> Uninstall:
    """Make every check, and write nothing. Pipelines and gateways go first, so that none writes a new hold."""
    before = directory_of(cluster).snapshot
    for problem in newer_formats(before, before.pools):
        raise QuotaError(problem)
    if hidden := hidden_paths(cluster):
        raise QuotaError(f"An ACL hides {hidden[0]} from the API account, so it cannot tell what is ours or empty")
    warnings: list[str] = []
    services = _service_accounts(before)
    stopped, steps = _without_accounts(before, services)
    steps += _placeholders(cluster, warnings)
    cleared = _without_pools(cluster, stopped, warnings)
    # A record may rely on what is beneath `uq`, so that goes last.
    reserved = {pool: text for pool, text in stopped.pools.items() if names.is_reserved(pool)}
    steps += steps_through([stopped, replace(cleared, pools={**cleared.pools, **reserved}), cleared])
    # Proxmox has deleted the ACLs on those pools and storages with them.
    gone = {f"/pool/{pool}" for pool in stopped.pools.keys() - cleared.pools.keys()}
    gone |= {f"/storage/{name}" for name in stopped.storages.keys() - cleared.storages.keys()}
    states = [replace(cleared, acl={grant: flag for grant, flag in cleared.acl.items() if grant.path not in gone})]
    copied = states[0].acl.keys() if keep_access else _limiting_grants(states[0], warnings)
    for role in sorted(role for role in before.roles if role.startswith(_OURS)):
        changed = _without_role(states[-1], role, copied)
        steps += [*steps_through([states[-1], *changed]), _drop_role(role)]
        states += changed
    steps += _unmark_users(cluster, services)
    if keep_access:
        require_room([before, *states], cluster.pooled)
    if will_write:
        require_privileges(cluster.permissions, steps)
    return Uninstall(before, states[-1], steps, changes_of(before, states[-1], steps), warnings)


def carry_out(cluster: Cluster, run: Uninstall, audit: AuditWriter) -> Outcome:
    require_log_room(audit, run.changes)
    with StopSignals() as signals:
        return apply(run.steps, partial(write, cluster.client), run.changes, audit, signals)


def _placeholders(cluster: Cluster, warnings: list[str]) -> list[Step]:
    """Keep each retired VMID with an empty guest, or Proxmox would give its backups to whoever takes it next."""
    records = [each for each in in_force(cluster).values() if each.vmid not in cluster.listed]
    if not (records := sorted(each for each in records if not is_spent(cluster, each))):
        return []
    warnings.append(
        f"The deleted guests {some([each.vmid for each in records])} may still have backups, so an empty VM keeps each "
        "VMID from others. Delete it once those backups have gone"
    )
    node = min(cluster.online_nodes)
    return [
        Step(
            f"keep VMID {each.vmid} with an empty VM",
            "POST",
            path_of("nodes", node, "qemu"),
            {
                "vmid": each.vmid,
                "name": f"backups-of-{each.vmid}",
                "description": f"Keeps others from the backups of a deleted guest of {each.account or 'somebody'}.",
                "protection": True,
            },
            (("/vms/*", "VM.Allocate"), ("/vms/*", "VM.Config.Options")),
        )
        for each in records
    ]


def _service_accounts(snapshot: Snapshot) -> set[str]:
    """Find the users of pipelines and gateways. One with any other role, a group or a record may be a person."""
    grants = defaultdict(list)
    for grant in snapshot.acl:
        if grant.user:
            grants[grant.user].append(grant)
    people = {*Published(snapshot.pools).users, *(user for members in snapshot.groups.values() for user in members)}
    return {
        user
        for user, held in grants.items()
        if user not in people and Grant(f"/pool/{HOLDS_POOL}", user, HOLDS) in held
        if all(grant.role.startswith(_OURS) and grant.role not in USER_ROLES for grant in held)
    }


def _without_accounts(state: Snapshot, services: Collection[str]) -> tuple[Snapshot, list[Step]]:
    """Delete these users, and their grants with them. Their tokens go first, or Proxmox would keep the secrets."""
    tokens = {token: separate for token, separate in state.tokens.items() if token_user(token) not in services}
    steps = steps_through([state, replace(state, tokens=tokens)]) + [
        Step(
            "delete the account",
            "DELETE",
            path_of("access", "users", user),
            needs=needs_to_allocate(user),
            subjects=(user,),
            removes=True,
        )
        for user in sorted(services)
    ]
    acl = {g: flag for g, flag in state.acl.items() if g.user not in services}
    return replace(state, users=state.users.difference(services), tokens=tokens, acl=acl), steps


def _without_pools(cluster: Cluster, state: Snapshot, warnings: list[str]) -> Snapshot:
    """Remove our pools and storages that are empty, and our lines from the pools that stay."""
    holders = {pool: account for pool, account in Published(state.pools).holders.items() if not names.is_reserved(pool)}
    occupied = find_occupied(cluster, state, holders)
    warnings += (f"{path} stays, as {why}" for path, why in occupied.items() if not why.startswith("it holds"))
    foreign = {grant: flag for grant, flag in state.acl.items() if not grant.role.startswith(_OURS)}
    left = remove_records(replace(state, acl=foreign), holders, occupied, [], offboarding=False)
    in_use = {guest.pool for guest in cluster.listed.values() if guest.pool and names.is_reserved(guest.pool)}
    pools = {
        pool: comments.replace(text, None) if comments.has_line(text) else text
        for pool, text in left.pools.items()
        if not names.is_reserved(pool) or any(f"{other}/".startswith(f"{pool}/") for other in in_use)
    }
    return replace(state, pools=pools, storages=left.storages)


def _without_role(state: Snapshot, role: str, copied: Collection[Grant]) -> list[Snapshot]:
    """Grant a copy for each of `copied`, and then revoke the role. So at no moment do any privileges differ.

    No built-in role fits: each gives more than ours, or less.
    """
    held = {grant: flag for grant, flag in state.acl.items() if grant.role == role}
    due = {grant: flag for grant, flag in held.items() if grant in copied and not _on_a_pool_that_went(state, grant)}
    if due:
        copy = _name_of_copy(state.roles, role)
        copies = {grant._replace(role=copy): flag for grant, flag in due.items()}
        state = replace(state, roles={**state.roles, copy: state.roles[role]}, acl={**state.acl, **copies})
    return [state, replace(state, acl={grant: flag for grant, flag in state.acl.items() if grant not in held})]


def _on_a_pool_that_went(state: Snapshot, grant: Grant) -> bool:
    pool = grant.path.removeprefix("/pool/")
    return names.is_reserved(pool) and pool not in state.pools


def _name_of_copy(roles: Mapping[str, frozenset[str]], role: str) -> str:
    """Name a role's copy. One that exists serves only with the same privileges, as after an interrupted run."""
    candidates = (f"{_COPY}{role.removeprefix(_OURS)}{number if number > 1 else ''}" for number in count(1))
    return next(name for name in candidates if roles.get(name, roles[role]) == roles[role])


def _drop_role(role: str) -> Step:
    return Step(f"remove role {role}", "DELETE", path_of("access", "roles", role), needs=MANAGE_ROLES, removes=True)


def _unmark_users(cluster: Cluster, deleted: Collection[str]) -> Iterator[Step]:
    """Remove our mark from users' comments. A user that is disabled stays so."""
    for row in cluster.client.rows("/access/users", "userid"):
        if row.get("comment") in USER_MARKS.values() and (user := row["userid"]) not in deleted:
            path = path_of("access", "users", user)
            yield Step("remove the mark", "PUT", path, {"comment": ""}, MANAGE_USERS, (user,), removes=True)


def _limiting_grants(state: Snapshot, warnings: list[str]) -> set[Grant]:
    """Find our grants that hide a wider one, since the deepest grant wins. Revoking those would give somebody more."""
    old, ours = Access(state), {grant for grant in state.acl if grant.role.startswith(_OURS)}
    # A token inherits from its own grants alone.
    others = state.acl.keys() - ours
    tokens = {grant.who for grant in others if grant.kind == TOKEN}
    found = {grant for grant in ours if grant.kind == TOKEN and grant.who in tokens}
    # A group's grant that stays can in turn be wider than a member's own.
    while True:
        new = Access(replace(state, acl={g: flag for g, flag in state.acl.items() if g in others or g in found}))
        more = {
            grant
            for grant in ours - found
            if grant.kind != TOKEN
            for user in ([grant.who] if grant.kind == USER else state.groups.get(grant.who, ()))
            for path in (grant.path, f"{grant.path.rstrip('/')}/*")
            if new.privileges(user, path) - old.privileges(user, path)
        }
        if not more:
            break
        found |= more
    warnings += (
        f"{grant.who}: keeps a copy of {grant.role} on {grant.path}, or a wider grant would come into force"
        for grant in sorted(found)
    )
    return found
