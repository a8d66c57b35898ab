# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Refuse a task that copies or takes another account's data. It has the pipeline's privileges, so no ACL would."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..._core.errors import RefusedError
from ..._policy.model import Record
from ..api.cluster import Cluster
from ..api.volume_names import is_disk, owner_of
from ..api.volumes import find
from ..pricing.changes import GuestChanges
from ..pricing.request import Request


def refuse_foreign_sources(requests: Iterable[Request], record: Record, changes: GuestChanges) -> None:
    cluster = changes.cluster
    for vmid, what, only_read in (source for request in requests for source in _sources(request, changes)):
        if not changes.ours(vmid) and not (only_read and may_copy(vmid, record, cluster)):
            fix = "If it is there to be copied, list it under `templates`" if only_read else "Import a copy instead"
            raise RefusedError(
                f"{record.account}: guest {vmid} is outside pool {record.pool}, so no task may {what}. {fix}"
            )


def may_copy(vmid: int, record: Record, cluster: Cluster) -> bool:
    """Whether the account may copy a guest that is not its own."""
    if vmid in record.templates:
        return True
    guest = cluster.guest(vmid) if cluster.listed[vmid].pool is None else None
    return guest is not None and guest.config.get("template") == "1"


def _sources(request: Request, changes: GuestChanges) -> Iterator[tuple[int, str, bool]]:
    """Yield each other guest whose data a request reaches, what it does with that, and whether it only reads it."""
    cluster = changes.cluster
    if request.clones and request.vmid:
        yield request.vmid, "clone it", True
    for name, only_read in request.sources():
        owner = owner_of(name)
        if owner is None and is_disk(name) and request.vmid:  # its storage names volumes in a way of its own
            volume = find(cluster, name, request.node or changes.existing(request.vmid, request).node)
            owner = volume.owner if volume else None
        if owner and owner != request.vmid and owner in cluster.listed:
            yield owner, f"use its volume {name}", only_read
