# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit pools: find guests that count toward nobody's quota."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.findings import Finding
from ..._policy import comments, names
from .findings import finding, some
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
            )


def pools_without_record(view: View) -> Iterator[Finding]:
    for pool, comment in view.cluster.comments.items():
        if pool in view.owners or "/" in pool or names.is_reserved(pool):
            continue
        if comments.has_line(comment) and comments.subject(comment) is None:
            yield finding(
                "damaged_record",
                None,
                f"Pool {pool} has a damaged record that names no user. Remove the userquota line from its comment, "
                "and provision again",
            )
        elif pool.startswith("uq-") or comments.has_line(comment):
            yield finding(
                "pool_without_record",
                None,
                f"Pool {pool} has no record, so no limit binds its guests ({_guests(view, pool)}). "
                "Add its user to the policy, or move the guests and delete the pool",
            )


def sub_pools(view: View) -> Iterator[Finding]:
    for pool in view.cluster.comments:
        if pool in view.owners:
            continue
        parents = (pool.rsplit("/", depth)[0] for depth in range(1, pool.count("/") + 1))
        if parent := next((name for name in parents if name in view.owners), None):
            user = view.owners[parent]
            yield finding(
                "sub_pool",
                user,
                f"{user}: the guests of sub-pool {pool} ({_guests(view, pool)}) are not counted. "
                f"Move them to {parent}, and delete the sub-pool",
            )


def _guests(view: View, pool: str) -> str:
    return some(view.cluster.members(pool)) or "none at present"
