# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Tags on a create. Proxmox looks for the right to set them on the guest itself, which is in no pool until it exists.

So the create is sent on without them, and they are set afterwards with the caller's own credential.
"""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from typing import Any

from aiohttp import web

from ...plugins.module_utils._pve.api import formats
from ...plugins.module_utils._pve.api.client import ApiError, path_of, task_succeeded
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.api.guests import LXC, QEMU
from ...plugins.module_utils._pve.api.observation import once
from ...plugins.module_utils._pve.pricing.request import Request
from ..proxy.reading import Target
from ..proxy.replies import HttpError, task_in
from .api import call_api
from .callers import Caller, Credential
from .context import Context
from .write import Write

_TAG = re.compile(r"[a-z0-9_][a-z0-9_+.-]*", re.ASCII | re.IGNORECASE)
_CHECKS_NEW_VMS_SINCE = (9, 2)
_FIRST_POLL, _SLOWEST_POLL = 0.5, 5.0

log = logging.getLogger(__name__)


def refused_on_create(cluster: Cluster, caller: Caller, request: Request) -> bool:
    """Tell whether Proxmox would refuse a create for its `tags`, even empty ones. Malformed ones are left to it."""
    if "tags" not in request.params or "archive" in request.params or request.clones:
        return False
    tags = formats.names(request.params["tags"])
    if not all(map(_TAG.fullmatch, tags)) or (tags and caller.may(f"/vms/{request.target}", "VM.Config.Options")):
        return False
    return request.type == LXC or _release(cluster, request.node or "localhost") >= _CHECKS_NEW_VMS_SINCE


@once
def _release(cluster: Cluster, node: str) -> tuple[int, ...]:
    version = str(cluster.client.row(path_of("nodes", node, "version"), "version")["version"])
    return tuple(map(int, re.findall(r"[0-9]+", version)[:2]))


@dataclass
class _Create:
    upid: str
    vmid: str
    config: str  # the path of the new guest's
    tags: str
    write: Write
    credential: Credential
    done: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Tags:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._creates: dict[asyncio.Task[None], _Create] = {}

    async def close(self) -> None:
        await asyncio.gather(*map(self._finish_if_ended, self._creates.values()))
        for follower, create in list(self._creates.items()):
            follower.cancel()
            if not create.done:
                await self._report(create, "the gateway was stopped first")

    def after_write(self, write: Write, reply: web.StreamResponse) -> None:
        """Follow the task of a create that has tags."""
        target, credential = write.target, write.credential
        in_collection = target.segments[:1] == ("nodes",) and target.segments[2:] in ((QEMU,), (LXC,))
        upid = task_in(reply, target.format) if in_collection else None
        if not (credential and upid):
            return
        with suppress(HttpError):  # only an admin's can be unreadable, and that was sent on with its tags
            params = write.read_params({})
            if params.get("tags") and "archive" not in params:
                config = path_of("nodes", formats.task_node(upid), target.segments[2], params["vmid"], "config")
                create = _Create(upid, str(params["vmid"]), config, str(params["tags"]), write, credential)
                follower = asyncio.create_task(self._follow(create))
                self._creates[follower] = create
                follower.add_done_callback(self._creates.pop)

    async def before_reply(self, request: web.BaseRequest, target: Target, reply: web.StreamResponse) -> None:
        """Keep back a reply that may show such a task as ended, until its guest has the tags."""
        if "tasks" in target.segments and reply.status == HTTPStatus.OK and (credential := Credential.of(request)):
            listing = target.segments[-1] == "tasks"
            shown = (
                create
                for create in self._creates.values()
                if create.upid in target.segments or (listing and create.credential.user == credential.user)
            )
            await asyncio.shield(asyncio.gather(*map(self._finish_if_ended, shown)))

    async def _follow(self, create: _Create) -> None:
        pause = _FIRST_POLL
        while not create.done:
            await asyncio.sleep(pause)
            await self._finish_if_ended(create)
            pause = min(pause * 1.5, _SLOWEST_POLL)

    async def _finish_if_ended(self, create: _Create) -> None:
        async with create.lock:
            try:
                create.done = create.done or await self._tag_if_ended(create)
            except ApiError as error:
                if not (error.uncertain or error.lock_timeout):  # those are tried again
                    create.done = True
                    await self._report(create, error.reason)

    async def _tag_if_ended(self, create: _Create) -> bool:
        call: Callable[..., Awaitable[Any]] = partial(call_api, self._context.upstream, create.credential.headers)
        task = await call("GET", path_of("nodes", formats.task_node(create.upid), "tasks", create.upid, "status"), {})
        if task_succeeded(task.get("exitstatus")):
            config = await call("GET", create.config, {})
            if _as_set(config.get("tags", "")) != _as_set(create.tags):
                await call("PUT", create.config, {"tags": create.tags})
        return bool(task.get("exitstatus"))

    async def _report(self, create: _Create, cause: str) -> None:
        message = f"Guest {create.vmid} stays without its tags: {cause}"
        log.warning("%s", message)
        await self._context.log_refusal(create.write, create.credential, message)


def _as_set(tags: object) -> set[str]:
    return set(formats.names(str(tags).lower()))
