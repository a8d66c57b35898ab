# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads that a request can do without, and so must not wait for: a storage that is down can hang for 30 s."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from threading import Thread
from typing import TypeVar

from ..._core.errors import QuotaError

SECONDS = 3

_Key = TypeVar("_Key", bound=Hashable)
_T = TypeVar("_T")

# The reads that were given up on. Until one has ended it is not tried again, or they would tie up Proxmox's workers.
_overdue: dict[Hashable, Thread] = {}


def read_in_time(reads: Mapping[_Key, Callable[[], _T]]) -> dict[_Key, _T]:
    """Make these reads side by side, and return the answers of those that succeed within `SECONDS`."""
    answers: dict[_Key, _T] = {}

    def attempt(key: _Key) -> None:
        with suppress(QuotaError):
            answers[key] = reads[key]()

    for key, thread in _overdue.copy().items():
        if not thread.is_alive():
            _overdue.pop(key, None)
    threads = {key: Thread(target=attempt, args=(key,), daemon=True) for key in reads if key not in _overdue}
    for thread in threads.values():
        thread.start()
    deadline = time.monotonic() + SECONDS
    for key, thread in threads.items():
        thread.join(deadline - time.monotonic())
        if thread.is_alive():
            _overdue[key] = thread
    return answers.copy()
