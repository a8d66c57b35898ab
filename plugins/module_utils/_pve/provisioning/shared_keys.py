# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plan the keys that records share. They are stored before the first record that uses them, and go after the last."""

from __future__ import annotations

import contextlib
from collections import Counter
from dataclasses import replace

from ..._policy.model import DamagedRecordError
from ..access.snapshot import Snapshot
from ..store import comments
from ..store.shared_keys import PREFIX, parse, pools_named_in, shareable
from .desired import DesiredState

# Fewer would save little, and each of their lines can be read by itself.
LEAST_SHARERS = 10


def with_shared_keys(state: Snapshot, desired: DesiredState) -> Snapshot:
    """Store the keys that enough of the run's records have, and repair those that are stored already."""
    parts = [(part.digest, part) for part in map(shareable, desired.policy.records.values()) if part.keys]
    sharers, pools = Counter(digest for digest, _part in parts), dict(state.pools)
    for digest, part in dict(parts).items():
        pool = PREFIX + digest
        if (sharers[digest] >= LEAST_SHARERS or pool in pools) and not comments.is_newer(pools.get(pool)):
            pools[pool] = comments.replace(pools.get(pool), part.line)
    return replace(state, pools=pools)


def without_unused_keys(state: Snapshot, before: Snapshot, desired: DesiredState) -> Snapshot:
    """Remove what this run's records have stopped using, and what an interrupted run of its policy left.

    Other unused keys stay, since another policy's run may be about to write their records.
    """
    ours = pools_named_in(before.pools.values())
    for pool, comment in state.pools.items():
        with contextlib.suppress(DamagedRecordError):
            if pool.startswith(PREFIX) and (part := parse(comment)) and _is_of_run(part.policy, desired):
                ours.add(pool)
    unused = ours - pools_named_in(state.pools.values())
    return replace(state, pools={pool: comment for pool, comment in state.pools.items() if pool not in unused})


def _is_of_run(policy: str | None, desired: DesiredState) -> bool:
    return policy in desired.selection.policies or (desired.whole and policy == desired.policy.name)
