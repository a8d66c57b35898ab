# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Refuse a plan with a request that Proxmox would not take, before its first write."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import urlencode

from ..._core.amounts import KIB
from ..._core.errors import QuotaError
from ..._policy.model import POLICY_POOL
from ..api.client import Client
from .steps import Step

LIMIT = 512 * KIB
OLD_LIMIT = 64 * KIB
_RAISED_IN = (8, 4)


def require_small_requests(client: Client, steps: Iterable[Step]) -> None:
    size, step = max(
        ((len(urlencode(step.params)), step) for step in steps), key=lambda pair: pair[0], default=(0, None)
    )
    if step is None or size <= OLD_LIMIT:
        return
    version = client.row("/version", "version")["version"]
    limit = LIMIT if tuple(map(int, re.findall(r"\d+", version)[:2])) >= _RAISED_IN else OLD_LIMIT
    if size > limit:
        shared = step.params.get("poolid") == POLICY_POOL
        fix = "Put users in fewer `groups`, and rename a large one in two runs" if shared else "Shorten that comment"
        upgrade = f", or upgrade to 8.4, which takes {LIMIT // KIB} KiB" if size <= LIMIT else ""
        raise QuotaError(
            f"Cannot {step.words}: that request has {-(-size // KIB)} KiB, and Proxmox VE {version} takes at most "
            f"{limit // KIB} KiB. Nothing was written. {fix}{upgrade}"
        )
