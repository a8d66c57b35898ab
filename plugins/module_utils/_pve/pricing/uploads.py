# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The price of an upload."""

from __future__ import annotations

from dataclasses import replace

from ..._core.errors import BadRequestError
from ..accounting.allocation import Allocation
from ..api import formats
from .changes import GuestChanges
from .request import Request


def upload(changes: GuestChanges, request: Request) -> None:
    """Charge an upload in full. A file that it replaces gives no credit, since the upload may fail."""
    request.kind(None)
    storage, record = request.need("storage"), changes.accountant.record
    if record is None or storage != record.private_media:
        raise BadRequestError(f"Storage {storage} is not the account's private storage for ISO images and templates")
    nothing = changes.before.setdefault(changes.key(None), Allocation(None, request.node or ""))
    changes.after[changes.key(None)] = replace(nothing, media=formats.whole(request.need("size"), "params.size"))
    # Its task runs on whichever node receives it.
    changes.nodes.update(changes.cluster.online_nodes)
