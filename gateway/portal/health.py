# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether Proxmox answers, and the gateway's own token can admit requests."""

from __future__ import annotations

import asyncio
from http import HTTPStatus

from aiohttp import web

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.admission import holds
from ...plugins.module_utils._pve.api.client import ApiError, Client
from ...plugins.module_utils._pve.api.cluster import Cluster
from .visit import json_reply


class Health:
    def __init__(self, client: Client, mode: str) -> None:
        self._client = client
        self._mode = mode
        self._run: asyncio.Future[dict[str, str]] | None = None

    async def checks(self) -> dict[str, str]:
        """Anyone can ask, so all who ask during one run get that run's result."""
        if self._run is None or self._run.done():
            self._run = asyncio.ensure_future(asyncio.to_thread(check_health, self._client))
        return await asyncio.shield(self._run)

    async def reply(self, request: web.BaseRequest) -> web.Response:
        """`?only=proxmox` is for a load balancer: without its token the gateway still serves all but growth."""
        checks = await self.checks()
        healthy = checks["proxmox" if request.query.get("only") == "proxmox" else "token"] == "ok"
        document = {"status": "ok" if checks["token"] == "ok" else "failing", "mode": self._mode, **checks}
        return json_reply(document, HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE)


def check_health(client: Client) -> dict[str, str]:
    try:
        cluster = Cluster(client)
        cluster.permissions.require({**holds.PRIVILEGES, "/vms/*": ["VM.Audit", "VM.Config.Disk"]}, "admit requests")
        _ = cluster.now
    except QuotaError as error:
        silent = isinstance(error, ApiError) and error.status is None
        return {"proxmox": str(error) if silent else "ok", "token": "not checked" if silent else str(error)}
    return {"proxmox": "ok", "token": "ok"}
