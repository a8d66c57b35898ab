# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The audit log: one line of JSON for each decision or change. A line is written whole or not at all."""

from __future__ import annotations

import errno
import fcntl
import json
import os
import resource
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from typing import Any

from .._core.errors import QuotaError

FORMAT_VERSION = 1
TYPICAL_LINE_BYTES = 2048


class AuditLogError(QuotaError):
    """The audit log cannot be written."""


class AuditWriter:
    """Writes the audit log. Create it before acting: it fails if the file cannot be opened, or has no room for a line.

    Threads and processes can share a file. It is opened for each write, so rotating it needs no signal.
    `echo` gets every line too, even without a `path`.
    """

    def __init__(self, path: str | None, actor: str, echo: Callable[[str], object] = lambda _line: None) -> None:
        self._path = path
        self._actor = actor
        self._echo = echo
        self.require_room()

    def require_room(self, entries: Iterable[Mapping[str, Any]] = ()) -> None:
        """Fail unless lines with these facts, and one more, would fit now."""
        if self._path:
            needed = TYPICAL_LINE_BYTES + sum(len(self._line("policy-change", facts)) + 1 for facts in entries)
            with _open_locked(self._path) as log:
                log.write(b"")
                if _free_bytes(log) < needed:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def record(self, event: str, **facts: Any) -> None:
        """Write one line. `facts` may have an `actor` of their own."""
        self.record_all(event, [facts])

    def record_all(self, event: str, entries: Iterable[Mapping[str, Any]]) -> None:
        """Write all of these lines, or none."""
        lines = [self._line(event, facts) for facts in entries]
        try:
            if self._path and lines:
                with _open_locked(self._path) as log:
                    _append(log, "".join(f"{line}\n" for line in lines).encode())
        except AuditLogError as error:
            lines.append(str(error))
            raise
        finally:
            for line in lines:
                self._echo(line)

    def _line(self, event: str, facts: Mapping[str, Any]) -> str:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        return json.dumps({"version": FORMAT_VERSION, "time": time, "event": event, "actor": self._actor, **facts})


@contextmanager
def _open_locked(path: str) -> Iterator[FileIO]:
    try:
        with FileIO(path, "a", opener=lambda name, flags: os.open(name, flags, 0o640)) as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            yield log
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some space there" if full else "Check its folder and permissions"
        raise AuditLogError(f"Cannot write the audit_log {path}: {error.strerror}. {fix}") from error


def _append(log: FileIO, data: bytes) -> None:
    size = os.fstat(log.fileno()).st_size
    if size and _ends_mid_line(log, size):
        data = b"\n" + data
    try:
        while data:  # A disk that fills up takes a part, and gives its error on the next write.
            data = data[log.write(data) :]
    except OSError:
        with suppress(OSError):  # An append-only file cannot be cut. The next line then starts on a line of its own.
            log.truncate(size)
        raise


def _ends_mid_line(log: FileIO, size: int) -> bool:
    with suppress(PermissionError), Path(str(log.name)).open("rb") as file:
        return os.pread(file.fileno(), 1, size - 1) not in (b"\n", b"")
    return False


def _free_bytes(log: FileIO) -> float:
    """How much the file can still grow. A user's disk quota does not show here."""
    file, disk = os.fstat(log.fileno()), os.fstatvfs(log.fileno())
    if not stat.S_ISREG(file.st_mode) or not disk.f_blocks:  # a pipe, or a file system that reports no size
        return float("inf")
    free = (disk.f_bavail if os.geteuid() else disk.f_bfree) * disk.f_frsize + -file.st_size % disk.f_frsize
    largest = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    return free if largest == resource.RLIM_INFINITY else min(free, largest - file.st_size)
