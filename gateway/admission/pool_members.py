# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Adding guests to the pool that they are in, as Terraform's pool membership does after the gateway has put them there.

Proxmox would ask for the right to change the pool, although nothing changes.
"""

from __future__ import annotations

from contextlib import suppress

from aiohttp import web

from ...plugins.module_utils._pve.api import formats
from ...plugins.module_utils._pve.api.client import ApiError
from ..proxy.reading import Target, read_params
from ..proxy.replies import HttpError
from ..proxy.upstream import Upstream
from .api import call_api
from .callers import Credential


async def changes_nothing(upstream: Upstream, request: web.BaseRequest, target: Target, body: bytes | None) -> bool:
    """Whether it is such a call, by what the caller's own credential can see."""
    credential, in_path = Credential.of(request), dict(zip(["poolid"], target.segments[1:], strict=False))
    on_pool = request.method == "PUT" and target.segments[:1] == ("pools",) and len(target.segments) <= 2
    if not (on_pool and credential and target.format in ("json", "extjs")):
        return False
    with suppress(ApiError, HttpError):  # the call then takes its usual way
        params = {**read_params(target, request.headers.get("Content-Type", ""), body or b"", in_path), **in_path}
        vmids = set(formats.names(",".join(params.pop("vms", ()))))
        pool = params.pop("poolid", None)
        if vmids and pool and params.pop("delete", "0") == "0" and params.keys() <= {"allow-move"}:
            guests = await call_api(upstream, credential.headers, "GET", "/cluster/resources", {"type": "vm"})
            return vmids <= {str(guest.get("vmid")) for guest in guests if guest.get("pool") == pool}
    return False
