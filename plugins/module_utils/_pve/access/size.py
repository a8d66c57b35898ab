# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""An estimate of `user.cfg`, which the API does not show. A write that nearly fills it breaks the whole API."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from ..._core.amounts import MIB
from ..._core.errors import QuotaError
from ..._policy.model import Record
from ..store.shared_keys import shareable
from .snapshot import GROUP, USER_MARKS, Acl, Snapshot

LIMIT = MIB
MOST_PERCENT = 90
# A plan that frees room may pass the usual mark on its way, as when a record moves to another pool.
MOST_PERCENT_IN_PASSING = 99

_ESCAPED = re.compile(rb"[^ -~]|[:%]")


def estimate(snapshot: Snapshot, pooled: Iterable[int] = ()) -> int:
    """The size of `user.cfg` in bytes. `pooled` are the guests that are in a pool."""
    lines = [
        *(f"user:{user}:1:0::::::" for user in snapshot.users),
        *(f"token:{token}:0:1::" for token in snapshot.tokens),
        *(f"group:{group}:{','.join(members)}::" for group, members in snapshot.groups.items()),
        *(f"pool:{pool}::::" for pool in snapshot.pools),
        *(f"role:{role}:{','.join(privileges)}:" for role, privileges in snapshot.roles.items()),
        *_acl_lines(snapshot.acl),
        *(USER_MARKS[enabled] for enabled in snapshot.created_users.values()),
        *map(str, pooled),
    ]
    return len("\n".join(lines).encode()) + _stored_bytes(snapshot.free_text + "".join(snapshot.pools.values()))


def require_room(states: Sequence[Snapshot], pooled: Sequence[int]) -> None:
    """Refuse a plan that would take the file past its mark, in any of these states or on the way between two."""
    sizes = [estimate(state, pooled) for state in states]
    # Between two states, comments may get shorter only after everything else has been added.
    peak = max(size + _freed(old, new) for size, (old, new) in zip(sizes[1:], pairwise(states), strict=True))
    percent = MOST_PERCENT if sizes[-1] > sizes[0] else MOST_PERCENT_IN_PASSING
    if peak > max(sizes[0], LIMIT * percent // 100):
        raise _too_large(sizes[0], f"{peak // 1024} KiB", percent)


def require_room_at_all(snapshot: Snapshot, records: Collection[Record]) -> None:
    """Refuse records that could not fit even an empty file. Planning their grants might take minutes."""
    texts = (json.dumps(record.document, separators=(",", ":")) for record in records)
    shared = [json.dumps(shareable(record).keys, separators=(",", ":")) for record in records]
    least = sum(map(len, texts)) - sum(map(len, shared)) + sum(map(len, set(shared)))
    # A project's line names each member and each template once, but the ACL has every pair of them.
    templates: dict[str, int] = {}
    for record in records:
        granted = 0 if record.gated or record.locked else len(record.templates)
        templates.update((user, max(templates.get(user, 0), granted)) for user in record.users)
    least += sum((len(user) + 1) * count for user, count in templates.items())
    if least > 2 * LIMIT:  # The margin is for grants that are skipped. A nearer case gets the exact check.
        raise _too_large(estimate(snapshot), f"more than {least // 1024} KiB", MOST_PERCENT)


def _too_large(before: int, after: str, percent: int) -> QuotaError:
    return QuotaError(
        f"This change would take Proxmox's user.cfg from about {before // 1024} KiB to {after}, past "
        f"{percent}% of its 1 MiB limit; a full one breaks the whole API. Nothing was written. "
        "Offboard users, shorten their records, or remove unused users, pools and ACLs first."
    )


def _acl_lines(acl: Acl) -> list[str]:
    """The ACL's lines. All who have the same roles on a path share one."""
    roles = defaultdict(list)
    for grant, propagates in acl.items():
        roles[grant.path, propagates, f"@{grant.who}" if grant.kind == GROUP else grant.who].append(grant.role)
    holders = defaultdict(list)
    for (path, propagates, who), held in roles.items():
        holders[path, propagates, ",".join(sorted(held))].append(who)
    return [f"acl:{int(flag)}:{path}:{','.join(who)}:{held}:" for (path, flag, held), who in holders.items()]


def _freed(old: Snapshot, new: Snapshot) -> int:
    """The bytes by which the pools' comments get shorter."""
    changed = (pool for pool, comment in new.pools.items() if old.pools.get(pool, comment) != comment)
    return sum(max(0, _stored_bytes(old.pools[pool]) - _stored_bytes(new.pools[pool])) for pool in changed)


def _stored_bytes(text: str) -> int:
    raw = text.encode()
    return len(raw) + 2 * len(_ESCAPED.findall(raw))
