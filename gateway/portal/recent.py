# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Answers that are too costly to read anew for each visitor. No verdict depends on them."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Final, TypeVar

from ...plugins.module_utils._core.errors import QuotaError

FAILURE_SECONDS: Final = 10
# After a write, whose task may still be at work, an answer is kept only briefly for a while.
UNSETTLED_SECONDS: Final = 30
BRIEFLY: Final = 4
_FORGOTTEN_AFTER: Final = 3600
_T = TypeVar("_T")


@dataclass
class _Entry:
    asked_at: float
    read_at: float = -math.inf
    unsettled_until: float = -math.inf
    answer: Any = None
    reading: threading.Lock = field(default_factory=threading.Lock)


class Recent:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._entries: dict[Hashable, _Entry] = {}
        self._changing = threading.Lock()

    def get(self, key: Hashable, seconds: float, read: Callable[[], _T]) -> _T:
        """Return an answer that is at most this old. It blocks, and all who ask during one reading get that one."""
        entry, asked = self._entry(key), self._clock()
        with entry.reading:
            if entry.read_at < entry.unsettled_until:
                seconds = min(seconds, BRIEFLY)
            if isinstance(entry.answer, QuotaError):
                seconds = min(seconds, FAILURE_SECONDS)
            if entry.read_at <= asked - seconds:
                try:
                    entry.answer = read()
                except QuotaError as error:
                    entry.answer = error
                entry.read_at = self._clock()
            if isinstance(entry.answer, QuotaError):
                raise entry.answer.with_traceback(None)
            answer: _T = entry.answer
            return answer

    def expect_change(self, key: Hashable) -> None:
        if entry := self._entries.get(key):
            entry.unsettled_until = self._clock() + UNSETTLED_SECONDS

    def _entry(self, key: Hashable) -> _Entry:
        with self._changing:
            now = self._clock()
            if key not in self._entries:
                kept = {other: each for other, each in self._entries.items() if each.asked_at > now - _FORGOTTEN_AFTER}
                self._entries = {**kept, key: _Entry(now)}
            self._entries[key].asked_at = now
            return self._entries[key]
