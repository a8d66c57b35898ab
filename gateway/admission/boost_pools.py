# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keep raw writes away from the pools that hold boosts. The portal checks a boost, bounds its size and logs it."""

from __future__ import annotations

from http import HTTPStatus

from ...plugins.module_utils._pve.store.boosts import PREFIX
from ..proxy.reading import Params
from ..proxy.replies import HttpError
from .guarded_call import GuardedCall


def are_named(params: Params) -> bool:
    """Whether a call on a pool or on an ACL is about them. Proxmox drops the spare slashes of a path."""
    path = "/".join(filter(None, str(params.get("path", "")).split("/")))
    return path.startswith(f"pool/{PREFIX}") or str(params.get("poolid")).startswith(PREFIX)


def refuse(_call: GuardedCall) -> None:
    message = f"The pools {PREFIX}* hold boosts, and are not changed by hand. Give or end one at /userquota/staff"
    raise HttpError(HTTPStatus.FORBIDDEN, message)
