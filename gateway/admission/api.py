# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The gateway's own calls to Proxmox, with its token or with a caller's credential."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from typing import Any
from urllib.parse import urlencode

from ...plugins.module_utils._pve.api.client import ApiError, Client, decode_reply
from ..proxy.reading import FORM
from ..proxy.upstream import Address, Upstream, UpstreamError, read_reply


async def call_api(
    upstream: Upstream,
    credential: Mapping[str, str],
    method: str,
    path: str,
    params: Mapping[str, Any],
    only: Address | None = None,
) -> Any:
    """Return the reply's `data`, or raise `ApiError`."""
    form, target, content = urlencode(params), f"/api2/json{path}", b""
    if method in ("POST", "PUT"):
        credential, content = {**credential, "Content-Type": FORM}, form.encode()
    elif form:
        target += f"?{form}"
    try:
        async with asyncio.timeout(upstream.timeout):
            reply = await upstream.send(method, target, credential, content, only)
            body = await read_reply(reply)
    except TimeoutError as error:
        raise ApiError(method, path, None, f"timed out: no reply in {upstream.timeout} s") from error
    except UpstreamError as error:
        raise ApiError(method, path, None, error.message) from error
    return decode_reply(method, path, reply.status, reply.reason or "", body, "PROXMOX_HOST")


def blocking_client(call: Callable[[str, str, Mapping[str, Any]], Coroutine[Any, Any, Any]]) -> Client:
    """Return a client for worker threads, which runs `call` in this event loop. The loop's thread must not use it."""
    loop = asyncio.get_running_loop()
    return Client(lambda *request: asyncio.run_coroutine_threadsafe(call(*request), loop).result())
