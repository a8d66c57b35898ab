# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Write and read the pools beneath `uq`, which hold no guests and exist only for their comments.

Every write here is safe to send twice, and beside the same write of another run.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from urllib.parse import quote

from ..api.client import ApiError, Client, unless_missing
from ..api.listings import text
from . import comments

LONGEST_ON_THE_WIRE = 63_000  # Proxmox 8.1 to 8.3 take a request of 64 KiB


def wire_length(comment: str) -> int:
    return len(quote(comment, safe=""))


def beneath(pools: Mapping[str, str], parent: str) -> dict[str, str]:
    """The comments of the pools beneath `parent`, by the rest of their ids."""
    prefix = f"{parent}/"
    return {pool.removeprefix(prefix): comment for pool, comment in pools.items() if pool.startswith(prefix)}


def fetch(client: Client, pool: str) -> str | None:
    """One pool's comment as it is now. None if there is no such pool."""
    with unless_missing():
        return "".join(text(row, "comment") for row in client.rows("/pools", "poolid", poolid=pool))
    return None


def create(client: Client, pool: str, comment: str = "", *, existing: Collection[str]) -> bool:
    """Create a pool, after those above it that are not among the `existing`.

    False if it was there already. Of two rivals only one gets True, but a repeat after a lost reply gets False too.
    """
    if (parent := pool.rpartition("/")[0]) and parent not in existing:
        create(client, parent, existing=existing)
    try:
        client.write("POST", "/pools", {"poolid": pool, "comment": comment}, repeatable=True)
    except ApiError as error:
        if error.duplicate:
            return False
        raise
    return True


def put(client: Client, pool: str, line: str, *, existing: Mapping[str, str]) -> None:
    """Store our line in a pool, which is created if need be. An administrator's text around the line stays."""
    if pool in existing or not create(client, pool, line, existing=existing):
        write_comment(client, pool, comments.replace(existing.get(pool), line))


def write_comment(client: Client, pool: str, comment: str) -> None:
    """Replace a pool's whole comment. If the pool has gone, this raises an `ApiError` that is `missing`."""
    client.write("PUT", "/pools", {"poolid": pool, "comment": comment}, repeatable=True)


def delete(client: Client, pool: str) -> None:
    with unless_missing():
        client.write("DELETE", "/pools", {"poolid": pool}, repeatable=True)
