# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit pools: find guests that count toward nobody's quota."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.findings import Finding, some
from ..._policy import names
from ..access.directory import directory_of
from ..store import comments
from ..store.lost import lost_record, lost_records
from ..store.published import published_in
from .findings import finding, of_account
from .view import View


def guests_without_pool(view: View) -> Iterator[Finding]:
    for guest in view.guests:
        # A guest joins its pool only when the task that locks it ends. Templates are often kept in none.
        if guest.pool is None and not guest.lock and not guest.template:
            yield finding(
                "guest_without_pool",
                None,
                f"Guest {guest.vmid} on node {guest.node} is in no pool, so it counts toward nobody's quota. "
                f"Run `pveum pool modify POOL --vms {guest.vmid}` with its user's pool, or one for infrastructure",
                about=guest.vmid,
            )


def pools_without_record(view: View) -> Iterator[Finding]:
    """Find the pools that were an account's, to judge by their name, comment or grants."""
    kept, lost = published_in(view.cluster).kept, lost_records(view.cluster)
    for pool, comment in view.cluster.comments.items():
        if pool in view.owners or names.is_reserved(pool) or ("/" in pool and pool not in {*kept, *lost}):
            continue
        if comments.has_line(comment) and comments.subject(comment) is None:
            message = (
                f"Pool {pool} has a damaged record that names no user. Remove the userquota line from its comment, "
                "and provision again"
            )
            yield finding("damaged_record", None, message, pool)
        elif pool in lost:
            message = f"{lost_record(pool)} If it is no account's, revoke its UQ roles"
            yield finding("damaged_record", None, message, pool)
        elif pool in kept:
            fix = f"Move or remove them, and offboard {kept[pool]} again"
            yield _no_record(view, pool, f"was left by {kept[pool]}", fix)
        elif _was_an_accounts(pool, comment):
            fix = "Add its user to the policy, or move the guests and delete the pool"
            yield _no_record(view, pool, "has no record", fix)


def pools_in_use_without_record(view: View) -> Iterator[Finding]:
    """Find other pools that are granted to someone whom no record binds. The rest are for infrastructure."""
    directory = directory_of(view.cluster)
    known = {*view.quotas.users, *view.admins}
    for pool, users in directory.users_on("/pool/").items():
        if pool in view.owners or _was_an_accounts(pool, view.cluster.comments.get(pool, "")):
            continue
        if pool not in lost_records(view.cluster) and view.cluster.members(pool) and (unbound := sorted(users - known)):
            fix = "Give it to a user or a project with `pool`, or list administrators in `admins`"
            yield _no_record(view, pool, f"is used by {some(unbound)} and has no record", fix)


def _was_an_accounts(pool: str, comment: str) -> bool:
    return pool.startswith("uq-") or comments.has_line(comment)


def _no_record(view: View, pool: str, state: str, fix: str) -> Finding:
    message = f"Pool {pool} {state}, so no limit binds its guests ({_guests(view, pool)}). {fix}"
    return finding("pool_without_record", None, message, pool)


def sub_pools(view: View) -> Iterator[Finding]:
    for pool in view.cluster.comments:
        if pool in view.owners:
            continue
        parents = (pool.rsplit("/", depth)[0] for depth in range(1, pool.count("/") + 1))
        if parent := next((name for name in parents if name in view.owners), None):
            fix = f"Move them to {parent}, and delete the sub-pool"
            words = f"the guests of sub-pool {pool} ({_guests(view, pool)}) are not counted. {fix}"
            yield of_account("sub_pool", view.owners[parent], words, pool)


def _guests(view: View, pool: str) -> str:
    return some(view.cluster.members(pool)) or "none at present"
