# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Adding guests to the pool that they are in, as Terraform's pool membership does after the gateway has put them there.

Proxmox would ask for the right to change the pool, although nothing changes.
"""

from __future__ import annotations

from contextlib import suppress

from ...plugins.module_utils._pve.api import formats
from ...plugins.module_utils._pve.api.client import ApiError
from ..proxy.replies import HttpError
from ..proxy.upstream import Upstream
from .api import call_api
from .write import Write


async def changes_nothing(upstream: Upstream, write: Write) -> bool:
    """Tell whether a call adds guests to the pool that they are in, by what its own credential can see."""
    request, target, credential = write.request, write.target, write.credential
    in_path = dict(zip(["poolid"], target.segments[1:], strict=False))
    on_pool = request.method == "PUT" and target.segments[:1] == ("pools",) and len(target.segments) <= 2
    if not (on_pool and credential and target.format in ("json", "extjs")):
        return False
    with suppress(ApiError, HttpError):  # the call then takes its usual way
        params = {**write.read_params(in_path), **in_path}
        vmids = set(formats.names(",".join(params.pop("vms", ()))))
        pool = params.pop("poolid", None)
        if vmids and pool and params.pop("delete", "0") == "0" and params.keys() <= {"allow-move"}:
            async with write.in_time():
                guests = await call_api(upstream, credential.headers, "GET", "/cluster/resources", {"type": "vm"})
            return vmids <= {str(guest.get("vmid")) for guest in guests if guest.get("pool") == pool}
    return False
