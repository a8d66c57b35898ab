# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Retire a VMID before its guest is deleted, keep others from it, and free it when its last backup has gone."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from ..._core.errors import QuotaError, RefusedError
from ..accounting import backups
from ..accounting.retired import is_spent, kept_from, vmids_of
from ..api import formats
from ..api.cluster import Cluster
from ..api.volume_names import owner_of
from ..pricing.request import Request
from ..store import retired
from ..store.published import published_in
from ..store.retired import RETIRED_POOL, Retired

# Each record takes room in user.cfg, so one account cannot add them without end while a backup storage is down.
MOST_IN_DOUBT = 100
_MOST_SWEPT = 8


def retire(cluster: Cluster, vmid: int) -> str | None:
    """Record whose backups a guest leaves, if it may have any. A failure stops no delete, and returns a warning."""
    try:
        _retire(cluster, vmid)
    except QuotaError as error:
        return f"VMID {vmid} is not retired, so any backups of that guest will count for nobody: {error}"
    with suppress(QuotaError):
        sweep(cluster, sparing=vmid)
    return None


def _retire(cluster: Cluster, vmid: int) -> None:
    listed = cluster.listed.get(vmid)
    account = published_in(cluster).holders.get(listed.pool or "") if listed else None
    if account is None:
        return
    survey, records = backups.survey(cluster), retired.read(cluster)
    earlier = records.get(vmid)
    storages = {*(name.storage for name in survey.found.get(vmid, ())), *(earlier.storages if earlier else ())}
    record = Retired(vmid, account, tuple(sorted(storages)))
    if is_spent(cluster, record):
        if earlier:
            retired.delete(cluster, earlier)
        return
    if not storages and sum(not records[each].storages for each in vmids_of(cluster, account)) >= MOST_IN_DOUBT:
        raise QuotaError(f"a backup storage is down, and {account} has retired {MOST_IN_DOUBT} VMIDs meanwhile")
    if record != earlier:
        needs = {f"/pool/{RETIRED_POOL}/*": ["Pool.Allocate"]}
        cluster.permissions.require(needs, "retire it until the playbook that made this token runs again")
        retired.write(cluster, record)


def sweep(cluster: Cluster, sparing: int | None = None) -> None:
    """Delete some of the records whose backups have gone. Tidying only, as they keep nobody from anything."""
    spent = (each for each in retired.read(cluster).values() if each.vmid != sparing and is_spent(cluster, each))
    for record in islice(spent, _MOST_SWEPT):
        retired.delete(cluster, record)


def refuse_retired(cluster: Cluster, account: str, requests: Iterable[Request]) -> None:
    """Refuse to make a guest with another account's retired VMID, or to restore one of its backups."""
    for request in requests:
        if not request.definition.makes_guest:
            continue
        if request.target and request.target not in cluster.listed and kept_from(cluster, request.target, account):
            raise RefusedError(
                f"{account}: VMID {request.target} is kept for the backups of another account's deleted guest. "
                "Use another VMID"
            )
        if (source := backed_up_vmid(request)) and kept_from(cluster, source, account):
            raise RefusedError(
                f"{account}: the backups of the deleted guest {source} are another account's, and only that one may "
                "restore them"
            )


def end_retirement(cluster: Cluster, account: str, requests: Iterable[Request]) -> None:
    """Once a VMID passes to this account, delete what another left on it, or that one could claim later backups."""
    for request in requests:
        arrives = request.definition.makes_guest or request.definition.changes_pool
        record = retired.read(cluster).get(request.target or 0) if arrives else None
        if record and record.account != account:
            with suppress(QuotaError):
                retired.delete(cluster, record)


def backed_up_vmid(request: Request) -> int | None:
    """The VMID whose backup a request restores."""
    volume = formats.volume_id(request.params.get("archive") or request.params.get("ostemplate", ""))
    return owner_of(volume) if volume else None
