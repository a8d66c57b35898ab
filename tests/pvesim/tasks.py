"""Tasks that take time, and move on only when somebody looks at the clock.

A task's work is a generator. It runs at once up to its first `yield`. `yield 0.5` waits until half of the task's time
has passed, and a bare `yield` until its end. A share above 1 makes it last longer. Whatever it returns is its list of
warnings.
"""

import heapq
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from itertools import count

from .errors import ApiError


@dataclass
class Task:
    node: str
    pid: int
    type: str
    id: str
    identity: str
    started: float
    seconds: float
    work: Generator
    failure: str | None
    ended: float | None = None
    status: str | None = None
    pauses: Iterator = field(default_factory=lambda: iter(()))  # more seconds to wait before its last step
    log: list = field(default_factory=list)

    @property
    def pstart(self):
        return 100_000 + self.pid

    @property
    def upid(self):
        numbers = f"{self.pid:08X}:{self.pstart:08X}:{int(self.started):08X}"
        return f"UPID:{self.node}:{numbers}:{self.type}:{self.id}:{self.identity}:"

    def end(self, when, error=None, warnings=()):
        self.ended = when
        self.status = error or (f"WARNINGS: {len(warnings)}" if warnings else "OK")
        self.log += [f"WARN: {warning}" for warning in warnings]
        self.log.append(f"TASK ERROR: {error}" if error else f"TASK {self.status}")


class Tasks:
    def __init__(self, cluster):
        self._cluster = cluster
        self._waiting = []
        self.by_upid = {}
        self.failures = deque()
        self._timers = count(-1, -1)
        self._stepping = None  # the time of the step that is being caught up on
        self.user_cfg_pauses = None  # from a model of latency: the waits of a task that ends by writing user.cfg

    @property
    def now(self):
        return self._stepping or self._cluster.now

    def start(self, node, name, subject, identity, work, writes_user_cfg=False):
        failure = self.failures.popleft() if self.failures else None
        now, seconds = self.now, self._cluster.task_seconds
        task = Task(node, len(self.by_upid) + 1000, name, subject, identity, now, seconds, work, failure)
        if writes_user_cfg and self.user_cfg_pauses:
            task.pauses = self.user_cfg_pauses(self._cluster, task)
        self.by_upid[task.upid] = task
        self._resume(task, now, last=False)
        return task.upid

    def later(self, seconds, action):
        """Something that a daemon does, and that no list of tasks shows."""
        now = self.now
        timer = Task("", next(self._timers), "", "", "", now, seconds, at_end(action), None)
        self._resume(timer, now, last=False)

    def next_due(self):
        return self._waiting[0][0] if self._waiting else None

    def step(self, now):
        due, _, last, task = heapq.heappop(self._waiting)
        self._stepping = min(due, now)
        if last and (pause := next(task.pauses, None)):
            heapq.heappush(self._waiting, (due + pause, task.pid, last, task))
        else:
            self._resume(task, self._stepping, last)
        self._stepping = None

    def _resume(self, task, when, last):
        try:
            share = task.work.throw(ApiError(task.failure)) if last and task.failure else next(task.work)
        except StopIteration as stop:
            task.end(when, warnings=stop.value or ())
        except ApiError as error:
            task.end(when, error.text)
        else:
            due = max(when, task.started + task.seconds * (share or 1))
            heapq.heappush(self._waiting, (due, task.pid, not share, task))


def at_end(action, *arguments):
    """The work of a task that does one thing when its time is up."""
    yield
    return action(*arguments)
