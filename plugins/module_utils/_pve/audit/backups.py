# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit backups: find those whose guest is gone, and that are no account's."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.dimensions import BACKUPS
from ..._core.findings import Finding, some
from ..api import volumes
from ..store import retired
from .findings import Skipped, checked, finding
from .storages import listed_space
from .view import View


def orphans(view: View) -> Iterator[Finding | Skipped]:
    """Report ownerless backups. An account that manages no guests sees none: a gap only where they are limited."""
    cluster = view.cluster
    limited = any(BACKUPS not in each.uncounted for each in (*view.statuses.values(), *view.group_statuses.values()))
    for name, storage in cluster.storages.items():
        needs = {f"/storage/{name}": {"Datastore.AllocateSpace"}, "/vms/*": {"VM.Backup"}}
        if "backup" not in storage.content:
            continue
        if limited or all(privileges <= cluster.permissions.on(path) for path, privileges in needs.items()):
            cluster.permissions.require(needs, "see backups")
            yield from checked(f"the backups on storage {name}", _orphans_on(view, name, limited))


def _orphans_on(view: View, storage: str, limited: bool) -> Iterator[Finding]:
    cluster = view.cluster
    found: set[int] = set()
    for node in cluster.online_with(storage):
        # Where backups are limited, usage has listed them already. Otherwise a storage that is down is not waited for.
        if limited or ((space := listed_space(cluster).get((storage, node))) and space.used):
            found.update(
                vmid for vmid in volumes.backups(cluster, storage, node) if vmid and vmid not in cluster.listed
            )
    accounts = set(view.owners.values())
    found -= {vmid for vmid, record in retired.read(cluster).items() if record.account in accounts}
    if found := {vmid for vmid in found if vmid not in view.later.listed}:
        yield finding(
            "orphan_backup",
            None,
            f"Storage {storage} has backups of guests that no longer exist: {some(sorted(found))}. They count toward "
            "nobody's quota. The gateway gives those VMIDs to no one, but whoever gets one in another way is charged "
            "for its backups and can restore them. "
            f"List them with `pvesm list {storage} --content backup --vmid VMID`, and remove or archive them",
            about=storage,
        )
