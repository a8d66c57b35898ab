# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeping the gateway on a node that has quorum. One without it still answers, with what it last knew."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from ...plugins.module_utils._core.errors import QuotaError
from ...plugins.module_utils._pve.api.client import ApiError
from ...plugins.module_utils._pve.api.consistency import STATUS, has_quorum
from ..proxy.upstream import CONNECT_SECONDS, Address, Upstream
from .api import blocking_client, call_api

CHECK_SECONDS = 5

log = logging.getLogger(__name__)


class QuorumWatch:
    """Checks the active node now and then, and at once when a call of `client` finds it without quorum."""

    def __init__(self, upstream: Upstream, credential: Mapping[str, str]) -> None:
        self._upstream = upstream
        self._credential = credential
        self._search: asyncio.Task[bool] | None = None
        self._watcher = asyncio.create_task(self._watch())
        self.client = blocking_client(self._call)  # with the gateway's own rights

    def close(self) -> None:
        self._watcher.cancel()

    async def _call(self, method: str, path: str, params: Mapping[str, Any]) -> Any:
        """Call Proxmox, and again on a node with quorum. A write that failed for want of that had no effect."""
        try:
            data = await call_api(self._upstream, self._credential, method, path, params)
            if path != STATUS or _says_quorate(data) or not await self._find_quorum():
                return data
        except ApiError as error:
            if error.status == HTTPStatus.UNAUTHORIZED:
                raise QuotaError("Proxmox does not accept the gateway's own token. Tell your administrator") from error
            if not error.no_quorum or not await self._find_quorum():
                raise
        return await call_api(self._upstream, self._credential, method, path, params)

    async def _watch(self) -> None:
        while len(self._upstream.addresses) > 1:
            await asyncio.sleep(CHECK_SECONDS)
            await self._find_quorum()

    async def _find_quorum(self) -> bool:
        """Make a node with quorum the active one, and tell whether there is one. Callers share one search."""
        if self._search is None or self._search.done():
            self._search = asyncio.create_task(self._try_each_node())
        return await asyncio.shield(self._search)

    async def _try_each_node(self) -> bool:
        active, *others = self._upstream.addresses
        if await self._is_quorate(active):
            return True
        for address in others:
            if await self._is_quorate(address):
                log.warning("Proxmox at %s has no quorum or does not answer, so %s takes over", active, address)
                self._upstream.activate(address)
                return True
        return False

    async def _is_quorate(self, address: Address) -> bool:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return _says_quorate(await call_api(self._upstream, self._credential, "GET", STATUS, {}, only=address))
        except (ApiError, TimeoutError):
            return False


def _says_quorate(status: object) -> bool:
    return isinstance(status, list) and has_quorum(status)
