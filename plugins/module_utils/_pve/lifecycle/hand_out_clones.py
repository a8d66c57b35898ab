# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Make admitted clones side by side, and keep their holds alive for as long as that takes."""

from __future__ import annotations

import contextlib
import random
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from ..._core.errors import QuotaError
from ..._host.signals import Stopped, StopSignals
from ..admission.activity import CLOCK_MARGIN
from ..admission.batch import PROXY_SECONDS
from ..admission.own_holds import OwnHolds
from ..api.client import ApiError, Client, path_of, task_succeeded
from ..api.cluster import Cluster
from ..pricing.request import Request
from ..store.holds import Hold

# Short, since it is how long a run that was killed keeps the next one from its accounts.
HOLD_SECONDS = 240
RENEW_SECONDS = 60
_TRIES = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


@dataclass
class CloneJob:
    account: str
    requests: Sequence[Request]
    hold: Hold
    done: int = 0  # how many of the requests
    error: str | None = None
    ended: bool = False


class _TaskFailedError(QuotaError):
    pass


class Cloning:
    def __init__(self, own: OwnHolds, cluster: Cluster, jobs: Sequence[CloneJob]) -> None:
        self._own, self._cluster, self._jobs = own, cluster, jobs
        self._lock = threading.Lock()  # a renewal must not overtake the end of a job
        self._stopping = threading.Event()
        self._act_by = 0.0

    def run(self, at_once: int, signals: StopSignals) -> None:
        """Do each job until it is done or has an error. After a signal, Proxmox finishes what it has begun."""
        try:
            self._set_deadline(min(job.hold.expires for job in self._jobs))
            with ThreadPoolExecutor(at_once) as threads:
                futures = [threads.submit(self._work, job) for job in self._jobs]
                try:
                    while self._wait(futures, signals):
                        with contextlib.suppress(QuotaError):  # the deadline then stays where it is
                            self._renew()
                finally:
                    self._stopping.set()
            for future in futures:
                future.result()
        finally:
            for job in self._jobs:
                if not job.ended:
                    self._own.withdraw(job.hold)
            self._own.flush()

    def _wait(self, futures: Sequence[Future[None]], signals: StopSignals) -> bool:
        with signals.interruptible():
            return bool(wait(futures, RENEW_SECONDS).not_done)

    def _set_deadline(self, expires: int) -> None:
        began = time.monotonic()
        self._act_by = began + expires - self._cluster.anew().now - CLOCK_MARGIN - PROXY_SECONDS

    def _renew(self) -> None:
        """Extend the holds, with one write for each batch. That also gives back those of the jobs that have ended."""
        expires = self._cluster.anew().now + HOLD_SECONDS
        if time.monotonic() > self._act_by:
            return  # others may have taken the holds for dead, and used their room
        with self._lock:
            for job in self._jobs:
                if not job.ended:
                    job.hold = replace(job.hold, expires=expires)
                    self._own.update(job.hold)
        if self._own.flush() and time.monotonic() <= self._act_by:
            self._set_deadline(expires)

    def _work(self, job: CloneJob) -> None:
        settle = self._own.finish
        try:
            for request in job.requests:
                self._carry_out(request)
                job.done += 1
        except (QuotaError, Stopped) as error:
            job.error = str(error)
            refused = isinstance(error, ApiError) and error.path == _path(request) and not error.uncertain
            if not (refused or isinstance(error, _TaskFailedError)):
                job.error += ". Proxmox may yet finish it"
                settle = self._own.leave
        with self._lock:
            settle(job.hold)
            job.ended = True

    def _carry_out(self, request: Request) -> None:
        """Send a request and wait for its task. One that timed out on a lock has undone its work, and is repeated."""
        client = self._own.client
        for tries_left in reversed(range(_TRIES)):
            if self._stopping.is_set():
                raise _TaskFailedError("the run was stopped before its turn")
            if time.monotonic() > self._act_by:
                raise _TaskFailedError("its hold could not be renewed, and expired before its turn")
            upid = str(client.write("POST", _path(request), request.params))
            outcome = self._outcome(client, str(request.node), upid)
            if task_succeeded(outcome):
                return
            if not (tries_left and "lock" in outcome and "timeout" in outcome):
                raise _TaskFailedError(outcome)
            client.sleep(random.uniform(0, _LONGEST_PAUSE))

    def _outcome(self, client: Client, node: str, upid: str) -> str:
        pause = _FIRST_PAUSE
        while not self._stopping.is_set():
            client.sleep(pause)
            if (outcome := client.exit_status(node, upid)) is not None:
                return str(outcome)
            pause = min(1.2 * pause, _LONGEST_PAUSE)
        raise Stopped("the run was stopped")


def _path(request: Request) -> str:
    return path_of("nodes", request.node, request.type, request.vmid, request.operation)
