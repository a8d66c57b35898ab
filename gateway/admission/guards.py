# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The routes on which the gateway checks more than Proxmox does, although they cost no quota."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from http import HTTPStatus
from typing import NamedTuple, TypeAlias

from aiohttp import web

from ...plugins.module_utils._policy.model import POLICY_POOL
from ...plugins.module_utils._pve.api import formats
from ...plugins.module_utils._pve.api.cluster import Cluster
from ...plugins.module_utils._pve.store import boosts
from ..proxy.caller_limit import PerCallerLimit
from ..proxy.reading import Params, Target
from ..proxy.replies import HttpError
from . import deletes, uploads, user_cfg
from .context import Context, GuardedCall, Recheck
from .write import Write


class Guard(NamedTuple):
    route: str  # a regular expression for `METHOD /path`, whose named groups are the path's variables
    check: Callable[[GuardedCall], Recheck | None]  # blocks, and raises HttpError to refuse
    applies: Callable[[Params], object] = lambda _params: True  # a call to which it does not costs nothing more
    for_everyone: bool = False  # it guards no permissions, so it runs for admins too, and beside the caller's others


def _read_pool(call: GuardedCall) -> None:
    """Require Pool.Audit. Proxmox looks for that privilege, and then ignores the answer."""
    call.caller.require({f"/pool/{call.text('poolid')}": "Pool.Audit"})


def _preview_pruning(call: GuardedCall) -> None:
    """Require what pruning does. Proxmox lists every guest's backups for anyone who may see the storage."""
    guest = {f"/vms/{call.text('vmid')}": "VM.Backup"} if call.text("vmid") else {}
    call.caller.require({**guest, f"/storage/{call.text('storage')}": "Datastore.Allocate"})


def _refuse_raw_boost(_call: GuardedCall) -> None:
    """Send the caller to the portal, which checks a boost, bounds its size and logs it."""
    why = f"The pools {boosts.PREFIX}* hold boosts, and are not changed by hand"
    raise HttpError(HTTPStatus.FORBIDDEN, f"{why}. Give or end one at /userquota/staff")


def _on_boost_pools(params: Params) -> bool:
    """Tell whether a call on a pool or on an ACL is about them."""
    path = formats.acl_path(str(params.get("path", "")))
    return path.startswith(f"/pool/{boosts.PREFIX}") or str(params.get("poolid")).startswith(boosts.PREFIX)


def _outside_our_pools(params: Params) -> bool:
    """Pipelines keep their holds beneath `uq`, and admission bounds those."""
    return not f"{params.get('poolid')}/".startswith(f"{POLICY_POOL}/")


_TOKEN = "/access/users/(?P<userid>[^/]+)/token/(?P<tokenid>[^/]+)"
_STORAGE = "/nodes/[^/]+/storage/(?P<storage>[^/]+)"
# A call gets the first that applies. Those on writes do not bind admins.
GUARDS = (
    Guard("DELETE /nodes/[^/]+/(qemu|lxc)/(?P<vmid>[0-9]{3,9})", deletes.delete_guest, for_everyone=True),
    Guard("GET /pools", _read_pool, lambda params: params.get("poolid")),
    Guard(f"GET {_STORAGE}/prunebackups", _preview_pruning),
    Guard(f"POST {_STORAGE}/(download-url|oci-registry-pull)", uploads.refuse_download, for_everyone=True),
    Guard("POST /nodes/[^/]+/aplinfo", uploads.refuse_download, for_everyone=True),
    Guard(f"POST {_TOKEN}", user_cfg.add_token),
    Guard(f"PUT {_TOKEN}", user_cfg.change_token),
    Guard("PUT /access/acl|(POST|PUT|DELETE) /pools(/(?P<poolid>.+))?", _refuse_raw_boost, _on_boost_pools),
    Guard("PUT /access/acl", user_cfg.grant, lambda params: params.get("delete") != "1"),
    Guard("(POST|PUT) /access/(users|groups|roles)(/(?P<id>[^/]+))?", user_cfg.add_entry),
    Guard("POST /pools", user_cfg.add_entry, _outside_our_pools),
    Guard(
        "PUT /pools(/(?P<poolid>[^/]+))?",
        user_cfg.add_entry,
        lambda params: params.get("comment") and _outside_our_pools(params),
    ),
)

# Sends the call on. If it has parameters, it is written anew from those.
Send: TypeAlias = Callable[[Write], Awaitable[web.StreamResponse]]


class Guards:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._one_at_a_time = PerCallerLimit("changes to permissions", 1)

    async def handle(self, write: Write, send: Send) -> web.StreamResponse:
        """Check the call if its route has a guard, and send on what was checked."""
        method = write.request.method
        guards, in_path = _find(method, write.target)
        if not guards:
            return await send(write)
        params = _read(write, in_path)
        readable = None if isinstance(params, HttpError) else params
        to_send = replace(write, params=None if method == "DELETE" else readable)  # that takes no body
        values = {**(readable or {}), **in_path}
        guard = next((each for each in guards if readable is None or each.applies(values)), None)
        if guard is None:
            return await send(to_send)
        writing = method != "GET"
        in_turn = writing and not guard.for_everyone
        caller = await self._context.confirm(write, writing=writing)
        call = GuardedCall(caller, values, Cluster(self._context.client), self._context.enforcing)

        def check() -> Recheck | None:
            if (in_turn or (writing and readable is None)) and call.by_admin:
                return None
            if isinstance(params, HttpError):
                raise params
            return guard.check(call)

        async def check_and_send() -> web.StreamResponse:
            with await self._one_at_a_time.enter(caller.user) if in_turn else contextlib.nullcontext():
                recheck = await self._context.check(write, caller, check)
                reply = await send(to_send)
                if recheck and self._context.enforcing:  # whatever the reply, as some formats fail after the write
                    await self._context.check(write, caller, recheck, timed=False)
                return reply

        return await self._context.despite_hang_up(check_and_send())


def _find(method: str, target: Target) -> tuple[list[Guard], dict[str, str]]:
    """Return the guards on this route, and the variables in its path."""
    # To Proxmox, a path that ends in a line break is the same path without it.
    call = f"{method} /{'/'.join(target.segments)}".removesuffix("\n").removesuffix("/")
    matches = {guard: match for guard in GUARDS if (match := re.fullmatch(guard.route, call))}
    return [*matches], {name: value for match in matches.values() for name, value in match.groupdict().items() if value}


def _read(write: Write, in_path: dict[str, str]) -> Params | HttpError:
    """Return the parameters or the error. That is not raised, since an admin's write goes on all the same."""
    try:
        return write.read_params(in_path)
    except HttpError as error:
        return error
