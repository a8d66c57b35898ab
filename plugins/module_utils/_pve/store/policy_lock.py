# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One run at a time may change the admins and groups, or the records of accounts that have expired.

Those are what runs read and write back: every policy the first, and `expire`, `reclaim` and `purge` the second. A
comment has no digest, but `POST /pools` is atomic, so the lock is a pool. Runs that ask for the same thing share it,
so a run that was killed never blocks its own repeat.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..._core.errors import QuotaError
from ..._policy.model import POLICY_POOL
from ..api.cluster import Cluster
from . import comments
from .pools import create, delete, fetch

LOCK_POOL = f"{POLICY_POOL}/lock"
LAPSE_SECONDS = 600
_GUARDED = "the admins and groups, or an account that has expired"


class OverlapError(QuotaError):
    """Another run holds the lock, or has changed what it guards since this run read that."""


class PolicyLock:
    def __init__(self, cluster: Cluster, run: str, expected: Mapping[str, Collection[str]]) -> None:
        """`cluster` is what the plan was made from. `expected` has each guarded pool's comments in that plan."""
        self._cluster, self._client = cluster, cluster.client
        self._run = run
        self.expected = expected

    def acquire(self) -> None:
        # A plan from the middle of another run may rest on half of what that run writes, even if it has ended since.
        if LOCK_POOL in self._cluster.comments and not is_held_by(self._run, self._cluster.comments):
            self._break_if_lapsed()
        line = comments.encode("lock", {"run": self._run, "since": self._cluster.now})
        create(self._client, LOCK_POOL, line, existing=self._cluster.comments)
        self._require_no_rival()

    def confirm(self) -> None:
        """Fail if another run has the lock, or has changed a guarded comment while this run did not have it."""
        # This is asked for each account, so all the pools are listed only if the lock has gone.
        if not is_held_by(self._run, {LOCK_POOL: fetch(self._client, LOCK_POOL) or ""}):
            self._require_no_rival()

    def release(self) -> None:
        """Give the lock back. Fails if it lapsed and another run has written since."""
        pools = self._read()
        if is_held_by(self._run, pools):
            delete(self._client, LOCK_POOL)
        else:
            self._require_unchanged(pools)

    def _require_no_rival(self) -> None:
        pools = self._read()
        if LOCK_POOL in pools and not is_held_by(self._run, pools):
            raise _busy(LAPSE_SECONDS)
        self._require_unchanged(pools)

    def _require_unchanged(self, pools: Mapping[str, str]) -> None:
        if any(pools.get(pool, "") not in planned for pool, planned in self.expected.items()):
            raise OverlapError(f"Another provisioning run changed {_GUARDED}, while this one ran. Run it again")

    def _break_if_lapsed(self) -> None:
        since = _lock_in(self._cluster.comments).get("since")
        if isinstance(since, int) and (left := since + LAPSE_SECONDS - self._cluster.now) > 0:
            raise _busy(left)
        if self._read().get(LOCK_POOL) == self._cluster.comments[LOCK_POOL]:
            delete(self._client, LOCK_POOL)

    def _read(self) -> Mapping[str, str]:
        return Cluster(self._client, self._cluster.permissions).comments


def is_held_by(run: str, pools: Mapping[str, str]) -> bool:
    return _lock_in(pools).get("run") == run


def _lock_in(pools: Mapping[str, str]) -> Mapping[str, object]:
    return comments.read_if_intact(pools.get(LOCK_POOL), "lock", dict) or {}


def _busy(seconds: int) -> OverlapError:
    return OverlapError(
        f"Another provisioning run is changing {_GUARDED}. Run again once it has ended. If it was killed, "
        f"its lock lapses within {seconds} s, or remove it with `pveum pool delete {LOCK_POOL}`"
    )
