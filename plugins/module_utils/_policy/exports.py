# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A resolved policy as a document again: in full, or as much of it as the ProxmoxUserQuota proxy reads."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._core.amounts import UNLIMITED
from .._core.dimensions import CORES, DISK, INSTANCES, MEMORY
from .._core.meters import WHOLE, Dimension, Limits, Meter
from .._core.scopes import TOTAL, Scope, on_node
from .accounts import policy_keys
from .keys import FORMERLY
from .model import ZFS, Policy, Record
from .places import Place
from .values import GREATEST_NUMBER, NO_LIMIT

_PROXY_DIMENSIONS = (CORES, MEMORY, INSTANCES)


def resolved_document(policy: Policy) -> dict[str, Any]:
    """Write the policy out without tiers, defaults or rosters. The result parses to the same policy."""
    document: dict[str, Any] = {"version": 0, "groups": {}, "users": {}}
    if policy.name:
        document["name"] = policy.name
    if policy.names_admins or not policy.name:
        document["admins"] = list(policy.admins)
    for group in policy.groups:
        members = [member for member in group.members if member in policy.records]
        document["groups"][group.name] = {"members": members, **group.document}
    for account, record in policy.records.items():
        part, name = policy_keys(account)
        renamed = {FORMERLY: policy_keys(record.formerly)[1]} if record.formerly else {}
        document.setdefault(part, {})[name] = {"pool": record.pool, **renamed, **record.document}
    if private := policy.private_storage:
        where = {"parent": private.parent, "sparse": private.sparse} if private.type == ZFS else {"type": private.type}
        document["private-storage"] = {
            **where,
            "nodes": list(private.nodes or ()),
            "headroom-percent": private.headroom_percent,
        }
    if media := policy.private_media:
        optional = {"nodes": list(media.nodes or ()), "mountpoint": media.mountpoint}
        given = {key: value for key, value in optional.items() if value}
        document["private-media"] = {"path": media.path, "shared": media.shared, **given}
    return document


def proxy_document(policy: Policy) -> dict[str, Any]:
    """Write the users out for the proxy, which knows no projects. In its dimensions they never get more than here."""
    at = Place("users")
    users = {user: _proxy_record(policy.records[user], at / user) for user in policy.users}
    at.raise_problems()
    # The proxy exempts an admin even if they have a record.
    admins = [admin for admin in policy.admins if admin not in policy.records]
    return {"version": 0, "defaults": {}, "admins": admins, "users": users}


def _proxy_record(record: Record, at: Place) -> dict[str, Any]:
    if "/" in record.pool:
        (at / "pool").report(f"the proxy refuses a nested pool such as {record.pool}; give a pool without a slash")
    storages = record.storages
    if record.document.get(DISK.key) == NO_LIMIT:
        if record.pins.storages is None:
            (at / DISK.key).report(
                "the proxy denies each storage that is not named; name them, or pin `allowed-storages`"
            )
        storages = record.pins.storages or ()
    totals = _proxy_limits(record.limits, storages, TOTAL)
    nodes = {}
    for node in record.document.get("nodes", ()):
        there = _proxy_limits(record.limits, storages, on_node(node))
        if narrower := {key: figure for key, figure in there.items() if figure != totals[key]}:
            nodes[node] = narrower
    return {"pool": record.pool, **totals, **({"nodes": nodes} if nodes else {})}


def _proxy_limits(limits: Limits, storages: Iterable[str], scope: Scope) -> dict[str, Any]:
    """Give every limit in a scope, capped by its total: for the proxy a node's limits take the place of the totals."""

    def figure(dimension: Dimension, item: str = WHOLE) -> int:
        both = (limits.of(Meter(dimension, item, where)) for where in (TOTAL, scope))
        # It reads whole numbers only, and has no word for unlimited.
        return min(GREATEST_NUMBER if limit is UNLIMITED else limit // dimension.unit for limit in both)

    return {
        **{dimension.key: figure(dimension) for dimension in _PROXY_DIMENSIONS},
        DISK.key: {storage: figure(DISK, storage) for storage in storages},
    }
