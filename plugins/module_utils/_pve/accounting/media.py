# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Measuring the ISO images and templates on an account's own storage."""

from __future__ import annotations

from ..._core.errors import QuotaError
from ..api.cluster import Cluster


class MediaUnknownError(QuotaError):
    """All else about the account can still be known."""


def size(cluster: Cluster, name: str) -> int:
    """Sum the files' bytes. Unless the storage is shared, every node has its own, and so must be online."""
    try:
        storage = cluster.storage(name)
        nodes = [node for node in cluster.nodes if storage.nodes is None or node in storage.nodes]
        readers = cluster.online_with(name)[:1] if storage.shared else nodes
        if not readers:
            raise QuotaError(f"Storage {name} is on no node that is online")
        return sum(volume.size or 0 for node in readers for volume in cluster.volumes(name, node).values())
    except QuotaError as error:
        raise MediaUnknownError(str(error)) from error
