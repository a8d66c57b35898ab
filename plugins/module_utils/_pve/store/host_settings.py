# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A node's host settings, kept in the comment of a pool of its own beneath `uq/nodes`.

Pipelines can read them with the Pool.Audit that accounting needs, and may allocate only beneath `uq/holds`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ..._core.capacity import HostSettings
from ..._core.errors import QuotaError
from ..._policy.model import NODES_POOL
from . import comments

SUBJECT = "host"


def pool_of(node: str) -> str:
    return f"{NODES_POOL}/node-{node}"  # a node's name may start with a digit, and a pool's may not


def line_of(settings: HostSettings) -> str:
    return comments.encode(SUBJECT, asdict(settings))


def read(stored: Mapping[str, str], node: str) -> HostSettings | None:
    """Read a node's settings from the comments of all pools. None if it has none, and so no check of its capacity."""
    try:
        return comments.read(stored.get(pool_of(node)), SUBJECT, _parse)
    except QuotaError as error:
        raise QuotaError(
            f"Cannot read the host settings of node {node} in pool {pool_of(node)}: {error}. To start afresh, "
            "run cows_host_settings with `state: absent`, then set them again"
        ) from error


def _parse(payload: Mapping[str, Any]) -> HostSettings:
    if payload.keys() != asdict(HostSettings()).keys():
        raise QuotaError("The stored line holds something else")
    return HostSettings(**payload)
