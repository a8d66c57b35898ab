# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Calls to the Proxmox API that check the shape of each reply and retry where that is safe."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, TypeAlias, TypeVar
from urllib.parse import quote

from ..._core.errors import QuotaError

# Proxmox's reads scale to about this many clients. Its writes share one lock and gain nothing.
CONNECTIONS = 8
# A new connection costs as much as this many reads on one that is open, so each gets at least that much to do.
BATCH = 8
BACKOFF_SECONDS = (0.1, 0.5)
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.25, 5
# In `qemu-server/100.conf` and in `tank/vm-100-disk-0`.
_GUEST_NAMED = re.compile(r"(?:/|\b(?:vm|base|subvol|basevol)-)(\d{3,})(?:\.conf'|-[^/\s]+':)")

Row: TypeAlias = dict[str, Any]
Transport: TypeAlias = Callable[[str, str, Mapping[str, Any]], Any]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class ApiError(QuotaError):
    """A call failed. `status` is None when no usable reply came."""

    def __init__(self, method: str, path: str, status: int | None, reason: str) -> None:
        super().__init__(f"{method} {path} failed: {f'{status} ' if status else ''}{reason}")
        self.path = path
        self.status = status
        self.reason = reason

    @property
    def missing(self) -> bool:
        """Whether what was asked for does not exist. A listing fails alike when one of its entries has just gone."""
        gone = _GUEST_NAMED.search(self.reason)
        return self.status == 500 and "does not exist" in self.reason and (gone is None or gone[1] in self.path)

    @property
    def duplicate(self) -> bool:
        return self.status == 500 and "already exists" in self.reason

    @property
    def lock_timeout(self) -> bool:
        return self.status == 500 and "lock" in self.reason and "timeout" in self.reason

    @property
    def no_quorum(self) -> bool:
        return self.status == 500 and "no quorum" in self.reason

    @property
    def uncertain(self) -> bool:
        """Whether a write may have been applied all the same."""
        return self.status is None or self.status > 501


@contextmanager
def unless_missing() -> Iterator[None]:
    """Skip the rest of the block if what it asks for does not exist."""
    try:
        yield
    except ApiError as error:
        if not error.missing:
            raise


def task_succeeded(exit_status: object) -> bool:
    return str(exit_status).startswith(("OK", "WARNINGS"))


def decode_reply(method: str, path: str, status: int, phrase: str, body: bytes, host: str) -> Any:
    """Return a reply's `data`, or raise its error."""
    try:
        document = json.loads(body.decode(errors="replace"))
    except ValueError:
        document = None
    fields = document if isinstance(document, dict) else {}
    if status >= HTTPStatus.BAD_REQUEST:
        # Proxmox gives the cause in the reason phrase, which a proxy may replace, and newer versions in the body too.
        details = fields["errors"] if isinstance(fields.get("errors"), dict) else {}
        parts = [fields.get("message") or phrase, *(f"{name}: {text}" for name, text in details.items())]
        raise ApiError(method, path, status, " ".join(" ".join(map(str, parts)).split()))
    if document is None:
        raise ApiError(method, path, None, "the reply is not JSON (HTML from a proxy or a login page?)")
    if "data" not in fields:
        raise ApiError(method, path, None, f"the reply is not Proxmox's: is {host} the cluster's API?")
    return fields["data"]


def path_of(*parts: object) -> str:
    """Join and escape the parts of a path. proxmoxer does not, so a `/`, `?` or `..` would reach another endpoint."""
    if any(str(part) in ("", ".", "..") for part in parts):
        raise QuotaError(f"{'/'.join(map(str, parts))!r} holds an empty or illegal id")
    return "".join("/" + quote(str(part), safe="@!:") for part in parts)


class Client:
    def __init__(
        self, transport: Transport, sleep: Callable[[float], None] = time.sleep, connections: int = CONNECTIONS
    ) -> None:
        self._transport = transport
        self._connections = connections
        self.sleep = sleep

    def rows(self, path: str, *keys: str, **params: Any) -> list[Row]:
        """Read a list of objects, each of which has `keys`."""
        rows: list[Row] = self._read(path, params, lambda data: _all_have(data, keys))
        return rows

    def rows_in_one_try(self, path: str, *keys: str, **params: Any) -> list[Row]:
        """Read a list with no retry, for a listing that may keep Proxmox busy until it times out."""
        rows: list[Row] = _checked(path, self._transport("GET", path, params), lambda data: _all_have(data, keys))
        return rows

    def row(self, path: str, /, *keys: str, **params: Any) -> Row:
        row: Row = self._read(path, params, lambda data: _has(data, keys))
        return row

    def text(self, path: str, **params: Any) -> str:
        return str(self._read(path, params, lambda data: isinstance(data, str | int)))

    def exit_status(self, node: str, upid: str) -> Any:
        """Read how a task has ended. None while it runs."""
        return self.row(path_of("nodes", node, "tasks", upid, "status"), "status").get("exitstatus")

    def polls(self, patience: float) -> Iterator[float]:
        """Yield the seconds waited so far: 0, and again after each of growing pauses, until they pass `patience`."""
        waited, pause = 0.0, _FIRST_POLL_SECONDS
        yield waited
        while waited <= patience:
            self.sleep(pause)
            waited, pause = waited + pause, min(2 * pause, _LONGEST_POLL_SECONDS)
            yield waited

    def write(self, method: str, path: str, params: Mapping[str, Any], *, repeatable: bool = False) -> Any:
        """Send a write. It is retried only when it surely had no effect, or when doing it twice is harmless."""
        sent = {name: int(value) if isinstance(value, bool) else value for name, value in params.items()}
        return self._retry(
            lambda: self._transport(method, path, sent),
            lambda error: error.lock_timeout or (repeatable and error.uncertain),
        )

    def each(self, read: Callable[[_Item], _Result], items: Iterable[_Item], batch: int = BATCH) -> list[_Result]:
        """Run reads side by side, `batch` on each connection. The first failure cancels those that have not begun."""
        work = list(items)
        batches = [work[start : start + batch] for start in range(0, len(work), batch)]
        if len(batches) < 2 or self._connections == 1:
            return [read(item) for item in work]
        with ThreadPoolExecutor(self._connections) as pool:
            return [result for some in pool.map(lambda some: [*map(read, some)], batches) for result in some]

    def _read(self, path: str, params: Mapping[str, Any], well_formed: Callable[[Any], bool]) -> Any:
        return self._retry(
            lambda: _checked(path, self._transport("GET", path, params), well_formed),
            lambda error: error.uncertain or (error.status == 500 and not error.missing),
        )

    def _retry(self, call: Callable[[], Any], worth_it: Callable[[ApiError], bool]) -> Any:
        for pause in BACKOFF_SECONDS:
            try:
                return call()
            except ApiError as error:
                if not worth_it(error):
                    raise
            self.sleep(pause)
        return call()


def _checked(path: str, data: Any, well_formed: Callable[[Any], bool]) -> Any:
    if not well_formed(data):
        raise ApiError("GET", path, None, "the reply does not have the shape that Proxmox gives it")
    return data


def _all_have(rows: object, keys: Iterable[str]) -> bool:
    return isinstance(rows, list) and all(_has(row, keys) for row in rows)


def _has(row: object, keys: Iterable[str]) -> bool:
    return isinstance(row, dict) and all(row.get(key) is not None for key in keys)
