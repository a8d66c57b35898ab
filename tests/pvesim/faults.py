"""Faults that a test asks the server to inject."""

import re
from dataclasses import dataclass

KINDS = (
    *("500", "595", "596-applied", "596-lost", "drop", "drop-applied"),
    *("timeout", "truncated", "html", "lock-timeout", "no-quorum"),
)


@dataclass
class Fault:
    """Fires on `times` matching requests (None: on all), after letting `skip` of them pass."""

    kind: str
    method: str | None = None
    path: str | None = None
    skip: int = 0
    times: int | None = 1
    seen: int = 0
    fired: int = 0

    def __post_init__(self):
        if self.kind not in KINDS:
            raise ValueError(f"{self.kind!r} is no kind of fault; the kinds are {', '.join(KINDS)}")

    def is_due(self, method, path):
        """Count the request, and tell whether this fault wants it."""
        if self.method not in (None, method) or not re.search(self.path or "", path):
            return False
        self.seen += 1
        return self.seen > self.skip and (self.times is None or self.fired < self.times)
