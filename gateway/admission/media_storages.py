# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rules for putting a file on a storage: an account's own is priced, and a shared one has none replaced."""

from __future__ import annotations

from http import HTTPStatus

from ...plugins.module_utils._policy.model import pool_of_media
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.store.quotas import quotas_for
from ..proxy.replies import HttpError
from .callers import ROOT
from .guarded_call import GuardedCall


def is_private(call: GuardedCall) -> bool:
    """Tell whether the call's storage is an account's. Nothing is read for `root@pam`, whom no quota binds."""
    pool = pool_of_media(call.text("storage"))
    if pool is None or call.caller.user == ROOT:
        return False
    quotas = quotas_for(call.cluster, None)
    record = quotas.record(quotas.owners[pool]) if pool in quotas.owners else None
    return bool(record and record.private_media)


def refuse_download(call: GuardedCall) -> None:
    """Refuse a download to an account's own storage. On a shared one, Proxmox itself replaces no file."""
    if not call.by_admin and is_private(call):
        why = "The size of a download is not known beforehand, so it cannot count toward your quota"
        raise HttpError(HTTPStatus.BAD_REQUEST, f"{why}. Upload the file instead")


def size_on_storage(cluster: Cluster, node: str, volume: str) -> int | None:
    """Return None if there is no such file."""
    storage, _colon, name = volume.partition(":")
    rows = cluster.client.rows(cluster.content_path(storage, node), "volid", content=name.partition("/")[0])
    return next((int(row.get("size") or 0) for row in rows if row["volid"] == volume), None)


def name_taken(volume: str) -> HttpError:
    # Terraform's providers take the words "already exists" for a success.
    message = f"The name {volume} is taken, and others may be using that file. Give yours another name"
    return HttpError(HTTPStatus.BAD_REQUEST, message)
