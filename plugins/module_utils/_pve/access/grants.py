# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The grants that a record calls for."""

from __future__ import annotations

from collections.abc import Mapping

from ..._policy.model import Record
from . import roles
from .snapshot import USER, Acl, Grant

_PLAIN_BRIDGES = "localnetwork"


def wanted_grants(record: Record, zones: Mapping[str, str]) -> Acl:
    """At most one grant on any path. `zones` gives the SDN zone of each VNet."""
    pool = f"/pool/{record.pool}"
    if record.gated:
        return {Grant(pool, record.account, roles.GATED): False}
    storages = [record.private_storage] if record.private_storage else record.storages
    paths = {
        pool: roles.VM_USER,
        **{f"/storage/{storage}": roles.MEDIA for storage in record.media_storages},
        **{f"/storage/{storage}": roles.STORAGE for storage in storages},
        **{f"/vms/{vmid}": roles.TEMPLATE for vmid in record.templates},
        **{f"/sdn/zones/{zones.get(name, _PLAIN_BRIDGES)}/{name}": roles.NET for name in record.pins.bridges or ()},
    }
    # A bridge's VLAN tags lie beneath it. A pool's sub-pools do too, but would escape accounting.
    return {Grant(path, record.account, role): role == roles.NET for path, role in paths.items()}


def is_ours(grant: Grant) -> bool:
    """Whether provisioning answers for this grant, given that it manages the user."""
    return grant.kind == USER and grant.role in roles.USER_ROLES
