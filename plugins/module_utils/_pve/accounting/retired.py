# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whose a deleted guest's backups are.

Proxmox gives a backup to whoever has its VMID. So the VMID stays its account's for as long as it has backups.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..._core.grouping import grouped
from ..api.cluster import Cluster
from ..api.observation import once
from ..store import retired
from ..store.retired import Retired
from . import backups


@once
def in_force(cluster: Cluster) -> Mapping[int, Retired]:
    """Find the records that apply. A VMID's backups are its next guest's, once that is made and in its pool."""
    records = retired.read(cluster)
    return {vmid: each for vmid, each in records.items() if vmid not in cluster.listed or not cluster.listed[vmid].pool}


def vmids_of(cluster: Cluster, account: str) -> list[int]:
    return _by_account(cluster).get(account, [])


@once
def _by_account(cluster: Cluster) -> Mapping[str | None, list[int]]:
    return grouped((each.account, vmid) for vmid, each in sorted(in_force(cluster).items()))


def is_spent(cluster: Cluster, record: Retired) -> bool:
    """Whether its last backup is known to be gone. A storage that was disabled may come back with some."""
    if any(name in cluster.storages and cluster.storages[name].disabled for name in record.storages):
        return False
    survey = backups.survey(cluster)
    return survey.complete and record.vmid not in survey.found


def kept_from(cluster: Cluster, vmid: int, account: str) -> bool:
    """Whether the VMID is retired for another account."""
    record = in_force(cluster).get(vmid)
    return record is not None and record.account != account and not is_spent(cluster, record)


def has_ownerless_backups(cluster: Cluster, vmid: int) -> bool:
    """Whether a VMID has backups and no owner, as after an administrator deleted its guest on Proxmox itself."""
    return vmid not in cluster.listed and vmid not in in_force(cluster) and vmid in backups.survey(cluster).found


def is_unused(cluster: Cluster, vmid: int) -> bool:
    """Whether a new guest would get no backups with this VMID, as far as can be told."""
    record = in_force(cluster).get(vmid)
    return is_spent(cluster, record) if record else vmid not in backups.survey(cluster).found
