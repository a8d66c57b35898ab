# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The holds that this process has written, as it knows them to be. Changes are gathered, and stored by `flush`."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ..._core.errors import QuotaError
from ..api.client import Client
from ..store import holds as stored
from ..store.holds import Hold, batch_of
from .rounds import Known

_WAIT_FOR_OWN_WRITE = 0.3


class OwnHolds:
    """The batches that this process has written, until each of their holds is settled. Threads can share it."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._lock = threading.Lock()
        self._writing = threading.Lock()  # an older state must not overtake a newer one
        self._batches: dict[str, dict[str, Hold | None]] = {}  # None: withdrawn
        self._unsettled: dict[str, set[str]] = {}  # by batch, the holds that may still change
        self._changed: dict[str, None] = {}  # the batches that differ from what is stored, oldest first

    @property
    def count(self) -> int:
        with self._lock:
            return sum(map(len, self._unsettled.values()))

    @property
    def needs_flush(self) -> bool:
        return bool(self._changed)

    def known(self) -> Known:
        with self._lock:
            holds = {name: hold for batch in self._batches.values() for name, hold in batch.items()}
        granted = {name for name, hold in holds.items() if hold and hold.granted}
        return Known(granted, {name for name, hold in holds.items() if hold is None or hold.done})

    def create(self, holds: Sequence[Hold], existing_pools: Collection[str]) -> None:
        batch = holds[0].batch
        with self._lock:
            self._batches[batch] = {hold.id: hold for hold in holds}
            self._unsettled[batch] = {hold.id for hold in holds}
        # A write that finds Proxmox's lock taken sleeps for a second, so it is quicker to let our other one end.
        with contextlib.ExitStack() as turn:
            if self._writing.acquire(timeout=_WAIT_FOR_OWN_WRITE):
                turn.callback(self._writing.release)
            stored.create(self.client, batch, holds, existing_pools)

    def update(self, hold: Hold) -> None:
        self._set(hold.id, hold, settled=False)

    def withdraw(self, hold: Hold) -> None:
        """Take back a hold on which nothing was done."""
        self._set(hold.id, None)

    def finish(self, hold: Hold) -> None:
        """Mark a hold as done, as its work has ended."""
        self._set(hold.id, replace(hold, done=True))

    def leave(self, hold: Hold) -> None:
        """Leave it to expire, which it does only once no task is at work on it."""
        self._set(hold.id, hold)

    def sweep(self, batches: Iterable[str]) -> None:
        """Have dead batches deleted, whoever wrote them."""
        with self._lock:
            self._changed |= dict.fromkeys(batch for batch in batches if batch not in self._batches)

    def store(self, batch: str) -> None:
        """Write one batch, if it has changed."""
        with self._writing:
            with self._lock:
                if self._changed.pop(batch, True):
                    return
                holds = [*filter(None, self._batches.get(batch, {}).values())]
            try:
                stored.rewrite(self.client, batch, holds)
            except QuotaError:
                with self._lock:
                    self._changed |= {batch: None} if batch in self._batches else {}
                raise
            with self._lock:
                if batch not in self._changed and not self._unsettled.get(batch):
                    self._batches.pop(batch, None)
                    self._unsettled.pop(batch, None)

    def flush(self, but: Collection[str] = ()) -> bool:
        """Write the batches that have changed, and return whether that worked. What fails waits for the next flush."""
        with contextlib.suppress(QuotaError):
            for batch in list(self._changed):
                if batch not in but:
                    self.store(batch)
            return True
        return False

    def _set(self, name: str, hold: Hold | None, *, settled: bool = True) -> None:
        batch = batch_of(name)
        with self._lock:
            if name not in self._unsettled.get(batch, ()):
                return
            if self._batches[batch][name] != hold or settled:
                self._batches[batch][name] = hold
                self._changed[batch] = None
            if settled:
                self._unsettled[batch].discard(name)
