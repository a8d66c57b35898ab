# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a node with quorum answers, the gateway's own token can admit requests, and they can be logged."""

from __future__ import annotations

import asyncio
from http import HTTPStatus

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._host.audit_log import AuditLogError, AuditWriter
from ...plugins.module_utils._pve.api.client import ApiError, Client
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.consistency import NoQuorumError, require_quorum
from ...plugins.module_utils._pve.store import holds
from ..settings import Settings
from .visit import json_reply


class Health:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._run: asyncio.Future[dict[str, str]] | None = None

    async def checks(self) -> dict[str, str]:
        """Anyone can ask, so all who ask during one run get that run's result."""
        if self._run is None or self._run.done():
            self._run = asyncio.ensure_future(asyncio.to_thread(self._check))
        return await asyncio.shield(self._run)

    async def reply(self, request: web.BaseRequest) -> web.Response:
        """Report health. `?only=proxmox` is for a balancer: without its token the gateway serves all but growth."""
        checks = await self.checks()
        passing = all(result == "ok" for result in checks.values())
        healthy = checks["proxmox"] == "ok" if request.query.get("only") == "proxmox" else passing
        document = {"status": "ok" if passing else "failing", "mode": self._settings.mode, **checks}
        return json_reply(document, HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE)

    def _check(self) -> dict[str, str]:
        return {**_check_proxmox(self._client), "audit_log": _check_audit_log(self._settings.audit_log)}


def _check_proxmox(client: Client) -> dict[str, str]:
    try:
        cluster = Cluster(client)
        cluster.permissions.require({**holds.PRIVILEGES, "/vms/*": ["VM.Audit", "VM.Config.Disk"]}, "admit requests")
        _ = cluster.now
        require_quorum(client)
    except QuotaError as error:
        if isinstance(error, NoQuorumError) or (isinstance(error, ApiError) and error.status is None):
            return {"proxmox": str(error), "token": "not checked"}
        return {"proxmox": "ok", "token": str(error)}
    return {"proxmox": "ok", "token": "ok"}


def _check_audit_log(path: str | None) -> str:
    try:
        AuditWriter(path, "")
    except AuditLogError as error:
        return str(error)
    return "ok"
