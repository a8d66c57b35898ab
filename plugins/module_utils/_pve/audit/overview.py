# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Users, groups and nodes as `quota_info` returns them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._core.capacity import HostSettings
from ..._core.dimensions import BACKUPS, CORES, DIMENSIONS, DISK, MEMORY, usage_document
from ..._core.errors import QuotaError
from ..._core.meters import WHOLE, Amounts, Meter
from ..._core.scopes import PER_GUEST
from ..accounting.budgets import capacity, node_budget
from ..api.cluster import Cluster
from ..api.guests import Guest
from .accounts import Account
from .meters import meter_rows

_ITEMISED = {dimension.key for dimension in DIMENSIONS if dimension.itemised}


def user_document(cluster: Cluster, account: Account, pool: str | None) -> dict[str, Any]:
    guests = [
        _guest_document(cluster, each.guest, each.running, account.guests[vmid])
        for vmid, each in account.allocations.items()
        if each.guest
    ]
    return {"pool": pool, **account_document(account), "guests": guests}


def account_document(account: Account) -> dict[str, Any]:
    known = account.error is None
    return {
        "limits": _limits_document(account.document),
        "usage": _usage_document(account) if known else None,
        "error": account.error,
        "over_quota": account.over_quota if known else None,
        "meters": meter_rows(account.limits, account.used if known else None, account.group) if account.holder else [],
    }


def node_document(cluster: Cluster, node: str) -> dict[str, Any]:
    """A node whose size or load cannot be read has no meters, and an `error`."""
    try:
        budget = capacity(cluster, node) or node_budget(cluster, node, HostSettings())
        meters, error = meter_rows(budget.limits, budget.used, always=()), None
    except QuotaError as cause:
        meters, error = [], str(cause)
    return {"online": cluster.nodes[node].online, "meters": meters, "error": error}


def _usage_document(account: Account) -> dict[str, Any]:
    """Backups are counted only where they are limited, and what was not counted is not zero."""
    return usage_document(account.summed) | ({} if account.limits_backups else {BACKUPS.usage_key: None})


def _limits_document(document: Mapping[str, Any]) -> dict[str, Any]:
    """With `_` in the policy's keys. The names of nodes, storages, models and devices stay as they are."""
    limits = {}
    for key, value in document.items():
        if key == "nodes":
            limits[key] = {node: _limits_document(section) for node, section in value.items()}
        else:
            is_section = isinstance(value, Mapping) and key not in _ITEMISED
            limits[key.replace("-", "_")] = _limits_document(value) if is_section else value
    return limits


def _guest_document(cluster: Cluster, guest: Guest, running: bool, amounts: Amounts) -> dict[str, Any]:
    return {
        "id": str(guest.vmid),
        "vmid": guest.vmid,
        "name": guest.name,
        "type": guest.type,
        "node": guest.node,
        "status": _status(cluster, guest.vmid, running),
        "comment": guest.config.get("description", "").strip(),
        "usage": {
            dimension.usage_key: dimension.figure(amounts.get(Meter(dimension, WHOLE, PER_GUEST), 0))
            for dimension in (CORES, MEMORY, DISK)
        },
    }


def _status(cluster: Cluster, vmid: int, running: bool) -> str:
    if cluster.listed[vmid].template:
        return "template"
    return "running" if running else "stopped"
