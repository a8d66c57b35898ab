# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The keys that many records of a policy have in common, stored once in the comment of `uq/shared-<digest>`.

A record names them by their digest. So they never change, a record changes in one write, and any edit is damage.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ..._policy.keys import BOOSTS, MEMBERS
from ..._policy.model import POLICY_POOL, DamagedRecordError, Record
from . import comments

KEY = "shared"  # in a record's line; and the subject of the shared line
PREFIX = f"{POLICY_POOL}/{KEY}-"
_REFERENCE = re.compile(rf'"{KEY}":\s*"([0-9a-f]{{16}})"')
_PERSONAL = (MEMBERS, BOOSTS, "expires", "vmid-range")


class SharedKeys(NamedTuple):
    policy: str | None
    keys: Mapping[str, Any]

    @property
    def digest(self) -> str:
        text = json.dumps(self._asdict(), separators=(",", ":"), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def line(self) -> str:
        return comments.encode(KEY, self._asdict())


def shareable(record: Record) -> SharedKeys:
    """The keys that others may have too. A private storage, which is named after the pool, is never theirs."""
    keys = {key: value for key, value in record.document.items() if key not in _PERSONAL}
    private = json.dumps(record.pool)
    return SharedKeys(record.policy, {key: value for key, value in keys.items() if private not in json.dumps(value)})


def pools_named_in(pool_comments: Iterable[str]) -> set[str]:
    """The pools whose keys these lines use, damaged lines included."""
    return {PREFIX + digest for comment in pool_comments for digest in _REFERENCE.findall(comment)}


def comment_for(pools: Mapping[str, str], pool: str) -> str | None:
    """The comment with the shared keys of this pool's record. None if it has none, or that pool has gone."""
    found = _REFERENCE.search(pools.get(pool) or "")
    return pools.get(PREFIX + found[1]) if found else None


@lru_cache(maxsize=256)
def parse(comment: str | None) -> SharedKeys | None:
    return comments.read(comment, KEY, lambda payload: SharedKeys(payload["policy"], dict(payload["keys"])))


def expanded(payload: Mapping[str, Any], comment: str | None) -> dict[str, Any]:
    """A record's payload with its shared keys, given `comment_for` its pool."""
    if KEY not in payload:
        return dict(payload)
    what = f"the keys that it shares with others, on pool {PREFIX}{payload[KEY]},"
    try:
        shared = parse(comment)
    except DamagedRecordError as error:
        raise DamagedRecordError(f"{what} cannot be read. {error}") from None
    if shared is None or shared.digest != payload[KEY]:
        raise DamagedRecordError(f"{what} have been {'edited' if shared else 'removed'}")
    return {**shared.keys, **{key: value for key, value in payload.items() if key != KEY}}
