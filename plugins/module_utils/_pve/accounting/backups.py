# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Counting a guest's backups, on every storage."""

from __future__ import annotations

from ..._core.errors import QuotaError
from ..api import volumes
from ..api.cluster import Cluster
from ..api.observation import once


class BackupsUnknownError(QuotaError):
    """All else about the guest can still be known."""


def count(cluster: Cluster, vmid: int) -> int:
    try:
        cluster.permissions.require({f"/vms/{vmid}": ["VM.Backup"]}, f"count the backups of guest {vmid}")
        return len({name for place in _places(cluster) for name in volumes.backups(cluster, *place).get(vmid, {})})
    except QuotaError as error:
        raise BackupsUnknownError(str(error)) from error


@once
def _places(cluster: Cluster) -> list[tuple[str, str]]:
    storages = [name for name, storage in cluster.storages.items() if "backup" in storage.content]
    # Without this privilege the listing is a 200 with the backups left out.
    needs = {f"/storage/{name}": ["Datastore.AllocateSpace"] for name in storages}
    cluster.permissions.require(needs, "count backups")
    return [(name, node) for name in storages for node in cluster.online_with(name)]
