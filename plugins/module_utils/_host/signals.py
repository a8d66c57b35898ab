# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Turn a signal to stop into an exception, but only where the program can stop cleanly."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Stopped(BaseException):
    """Not an `Exception`, so that no library takes it for a failure that it should wrap or retry."""


class StopSignals(ExitStack):
    """While this is entered, a signal waits for the next `interruptible` block. With none left, the work is done."""

    _received: str | None = None
    _interruptible = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            for number in _SIGNALS:
                if signal.getsignal(number) is not signal.SIG_IGN:
                    self.callback(signal.signal, number, signal.signal(number, self._receive))
        return self

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        self._interruptible = True
        try:
            self._stop_if_due()
            yield
        finally:
            self._interruptible = False

    def _receive(self, number: int, _frame: object) -> None:
        self._received = signal.Signals(number).name
        self._stop_if_due()

    def _stop_if_due(self) -> None:
        if self._received and self._interruptible:
            self._interruptible = False
            raise Stopped(f"stopped by {self._received}")
