# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One run of `reclaim` at a time may write. Its lock is a pool, which lapses unless the run keeps putting that off."""

from __future__ import annotations

import secrets
from contextlib import suppress
from typing import Self

from ..._core.errors import QuotaError
from ..api.cluster import Cluster
from . import comments, pools
from .leases import LEASES_POOL

_PREFIX = f"{LEASES_POOL}/run-"
_SPARE_SECONDS = 240


class BusyError(QuotaError):
    def __init__(self, pool: str, seconds: int) -> None:
        super().__init__(
            f"Another run of reclaim is at work, so this one did nothing. If that was killed, its lock lapses within "
            f"{seconds} s, or remove it with `pveum pool delete {pool}`"
        )


class ReclaimLock:
    """Holds the pool `run-<number>`. It takes the next number, so two runs that find a lapsed lock want one id."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._run = secrets.token_hex(8)
        self.pool = f"{_PREFIX}{max(map(_number, _locks(cluster)), default=0) + 1}"
        self._until = 0

    def __enter__(self) -> Self:
        self._require_alone(self._cluster)
        self._until = self._cluster.now + _SPARE_SECONDS
        pools.create(self._cluster.client, self.pool, self._line, existing=self._cluster.comments)
        try:
            self._require_alone(cluster := self.observe())
            for lapsed in _locks(cluster).keys() - {self.pool}:
                pools.delete(cluster.client, lapsed)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_error: object) -> None:
        with suppress(QuotaError):  # it lapses
            if _parse(pools.fetch(self._cluster.client, self.pool))[0] == self._run:
                pools.delete(self._cluster.client, self.pool)

    def observe(self) -> Cluster:
        """A new observation, which has all that earlier runs wrote."""
        return self._cluster.anew(after=self.pool)

    def keep(self, seconds: int) -> int:
        """Make sure of the lock for a step that may take this long. Returns the time."""
        now = self._cluster.anew().now
        if now >= self._until:
            raise QuotaError("This run stalled for so long that its lock lapsed. The next run does the rest")
        if now + seconds > self._until:
            self._until = now + seconds + _SPARE_SECONDS
            pools.write_comment(self._cluster.client, self.pool, self._line)
        return now

    @property
    def _line(self) -> str:
        return comments.encode("lock", {"run": self._run, "until": self._until})

    def _require_alone(self, cluster: Cluster) -> None:
        for pool, (run, until) in _locks(cluster).items():
            if run != self._run and until > cluster.now:
                raise BusyError(pool, until - cluster.now)


def _locks(cluster: Cluster) -> dict[str, tuple[str, int]]:
    return {pool: _parse(comment) for pool, comment in cluster.comments.items() if _number(pool)}


def _number(pool: str) -> int:
    return int(rest) if (rest := pool.removeprefix(_PREFIX)) != pool and rest.isdecimal() else 0


def _parse(comment: str | None) -> tuple[str, int]:
    """Whose a lock is, and until when. A damaged one has lapsed."""
    return comments.read_if_intact(comment, "lock", lambda lock: (str(lock["run"]), int(lock["until"]))) or ("", 0)
