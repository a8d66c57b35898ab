# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One run at a time may change the admins and groups. A comment has no digest, but `POST /pools` is atomic.

The lock is a pool. Runs that ask for the same thing share it, so a run that was killed never blocks its own repeat.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping

from ..._core.errors import QuotaError
from ..._policy.model import POLICY_POOL, DamagedRecordError
from ..api.cluster import Cluster
from . import comments
from .pools import create, delete, write_comment

LOCK_POOL = f"{POLICY_POOL}/lock"
LAPSE_SECONDS = 600


class OverlapError(QuotaError):
    """Another run is changing the admins and groups, or has changed them since this run read them."""


class PolicyLock:
    def __init__(self, cluster: Cluster, run: str, expected: Collection[str]) -> None:
        """`cluster` is what the plan was made from, and `expected` has each comment of `uq` in that plan."""
        self._cluster, self._client = cluster, cluster.client
        self._run = run
        self._expected = expected

    @property
    def left_over(self) -> bool:
        """Whether an earlier run that asked for the same thing left its lock behind."""
        return _lock_in(self._cluster.comments).get("run") == self._run

    def acquire(self) -> None:
        # A plan from the middle of another run may rest on half of what that run writes, even if it has ended since.
        if LOCK_POOL in self._cluster.comments and not self.left_over:
            self._break_if_lapsed()
        line = comments.encode("lock", {"run": self._run, "since": self._cluster.now})
        create(self._client, LOCK_POOL, line, existing=self._cluster.comments)
        self._check(self._read(), changed_is_error=True)

    def publish(self, comment: str) -> None:
        self._check(self._read())
        write_comment(self._client, POLICY_POOL, comment)

    def release(self) -> None:
        """Give the lock back. Fails if it lapsed and another run has written since."""
        pools = self._read()
        if self._is_mine(pools):
            delete(self._client, LOCK_POOL)
        elif pools.get(POLICY_POOL, "") not in self._expected:
            raise _changed()

    def _check(self, pools: Mapping[str, str], *, changed_is_error: bool = False) -> None:
        mine = self._is_mine(pools)
        if LOCK_POOL in pools and not mine:
            raise _busy(LAPSE_SECONDS)
        if (changed_is_error or not mine) and pools.get(POLICY_POOL, "") not in self._expected:
            raise _changed()

    def _break_if_lapsed(self) -> None:
        since = _lock_in(self._cluster.comments).get("since")
        if isinstance(since, int) and (left := since + LAPSE_SECONDS - self._cluster.now) > 0:
            raise _busy(left)
        if self._read().get(LOCK_POOL) == self._cluster.comments[LOCK_POOL]:
            delete(self._client, LOCK_POOL)

    def _is_mine(self, pools: Mapping[str, str]) -> bool:
        return _lock_in(pools).get("run") == self._run

    def _read(self) -> Mapping[str, str]:
        return Cluster(self._client, self._cluster.permissions).comments


def _lock_in(pools: Mapping[str, str]) -> Mapping[str, object]:
    with contextlib.suppress(DamagedRecordError):
        return comments.read(pools.get(LOCK_POOL), "lock", dict) or {}
    return {}


def _busy(seconds: int) -> OverlapError:
    return OverlapError(
        "Another provisioning run is changing the admins and groups. Run again once it has ended. If it was killed, "
        f"its lock lapses within {seconds} s, or remove it with `pveum pool delete {LOCK_POOL}`"
    )


def _changed() -> OverlapError:
    return OverlapError("Another provisioning run changed the admins and groups while this one ran. Run it again")
