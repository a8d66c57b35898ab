# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Setting and removing a node's host settings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from ..._core.capacity import HostSettings
from ..._core.errors import QuotaError
from ..api.client import Client
from ..api.consistency import read_comments
from ..api.privileges import Permissions
from ..store import comments as lines
from ..store import pools
from ..store.host_settings import line_of, pool_of, read


def update(
    client: Client, node: str, given: Mapping[str, Any], *, check: bool
) -> tuple[HostSettings | None, HostSettings]:
    """Change the settings that are given. Returns them all, before and after."""
    comments = _comments(client, node)
    nodes = sorted(row["node"] for row in client.rows("/nodes", "node"))
    if node not in nodes:
        raise QuotaError(f"The cluster has no node {node}. Its nodes are {', '.join(nodes)}")
    old = read(comments, node)
    new = replace(old or HostSettings(), **given)
    if new != old and not check:
        pools.put(client, pool_of(node), line_of(new), existing=comments)
    return old, new


def remove(client: Client, node: str, *, check: bool) -> dict[str, Any] | None:
    """Switch capacity off, also for a node that has left. Returns what was there, or None if nothing was."""
    comments, pool = _comments(client, node), pool_of(node)
    if not lines.has_line(comments.get(pool)):
        return None
    try:
        old = asdict(read(comments, node) or HostSettings())
    except QuotaError:
        old = {"unreadable": comments[pool]}
    if check:
        return old
    rest = lines.replace(comments[pool], None)
    if rest or any(row["members"] for row in client.rows("/pools", "members", poolid=pool)):
        pools.write_comment(client, pool, rest)
    else:
        pools.delete(client, pool)
    return old


def _comments(client: Client, node: str) -> dict[str, str]:
    needs = {f"/pool/{pool_of(node)}": ("Pool.Audit", "Pool.Allocate")}
    Permissions(client).require(needs, f"manage the host settings of node {node}")
    return read_comments(client)
