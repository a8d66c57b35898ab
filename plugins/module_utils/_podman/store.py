# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The host's state file: records, settings, holds and audit events. Its transaction is the lock."""

from __future__ import annotations

import json
import os
import pwd
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from .._core.errors import QuotaError
from .records import WorkspaceRecord
from .settings import PodmanSettings, seeded

SCHEMA_VERSION = 1
APPLICATION_ID = int.from_bytes(b"COWS")
LOCK_SECONDS = 120
EVENTS_RETURNED = 1000

_SCHEMA = (
    "CREATE TABLE settings (id INTEGER PRIMARY KEY CHECK (id = 1), document TEXT NOT NULL)",
    "CREATE TABLE records (user TEXT PRIMARY KEY, document TEXT NOT NULL)",
    "CREATE TABLE holds (id TEXT PRIMARY KEY, document TEXT NOT NULL)",
    "CREATE TABLE events (id INTEGER PRIMARY KEY, document TEXT NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)


@dataclass(frozen=True)
class WorkspaceHold:
    id: str
    user: str
    workspace: str | None
    cores: int
    memory: int
    expires: float  # seconds since the epoch


class Change(NamedTuple):
    """What an audit event says. `old` is None for what is new, and `new` for what is removed."""

    event: str
    user: str | None
    old: dict[str, Any] | None
    new: dict[str, Any] | None


def actor() -> str:
    try:
        return os.environ.get("SUDO_USER") or pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # an id with no account, as in an execution environment
        return f"uid {os.geteuid()}"


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def settings(self) -> PodmanSettings:
        """Read the settings. If there are none yet, store those that the environment gives."""
        if stored := self.stored_settings():
            return stored
        self.put_settings(settings := seeded())
        return settings

    def put_settings(self, settings: PodmanSettings) -> None:
        if self._audit("host_settings", None, self.stored_settings(), settings):
            self._put("settings", 1, asdict(settings))

    def stored_settings(self) -> PodmanSettings | None:
        return next(self._load(PodmanSettings, "SELECT document FROM settings"), None)

    def users(self) -> list[str]:
        return [user for (user,) in self._database.execute("SELECT user FROM records ORDER BY user")]

    def record(self, user: str) -> WorkspaceRecord | None:
        return next(self._load(WorkspaceRecord, "SELECT document FROM records WHERE user = ?", user), None)

    def put_record(self, user: str, record: WorkspaceRecord | None) -> Change | None:
        change = self._audit("user_quota", user, self.record(user), record)
        if change and record:
            self._put("records", user, asdict(record))
        elif change:
            self._database.execute("DELETE FROM records WHERE user = ?", (user,))
        return change

    def holds(self) -> list[WorkspaceHold]:
        return list(self._load(WorkspaceHold, "SELECT document FROM holds"))

    def put_hold(self, hold: WorkspaceHold) -> None:
        self._put("holds", hold.id, asdict(hold))

    def drop_hold(self, hold: WorkspaceHold) -> None:
        self._database.execute("DELETE FROM holds WHERE id = ?", (hold.id,))

    def events(self) -> list[dict[str, Any]]:
        """The latest audit events, oldest first."""
        return list(self._load(dict, "SELECT document FROM events ORDER BY id DESC LIMIT ?", EVENTS_RETURNED))[::-1]

    def _audit(self, event: str, user: str | None, old: Any, new: Any) -> Change | None:
        if old == new:
            return None
        change = Change(event, user, old and asdict(old), new and asdict(new))
        time = datetime.now(UTC).isoformat(timespec="seconds")
        self._put("events", None, {"time": time, "actor": actor(), **change._asdict()})
        return change

    def _put(self, table: str, key: object, document: dict[str, Any]) -> None:
        self._database.execute(f"REPLACE INTO {table} VALUES (?, ?)", (key, json.dumps(document)))

    def _load(self, kind: type[Any], query: str, *values: object) -> Iterator[Any]:
        for (document,) in self._database.execute(query, values).fetchall():
            try:
                yield kind(**json.loads(document))
            except (TypeError, ValueError) as error:
                raise sqlite3.DatabaseError(f"a row is damaged ({error})") from error


@contextmanager
def open_store(state_path: str, *, write: bool) -> Iterator[Store]:
    """Open the state file: locked until the block ends if it is to `write`, or else a copy whose changes are lost."""
    path = Path(state_path)
    if not path.is_absolute():  # tasks that start in different folders would each count alone
        raise QuotaError(f"state_path must be an absolute path, not {state_path!r}")
    try:
        with _locked(path) if write else _copied(path) as database:
            yield Store(database)
    except (OSError, sqlite3.Error) as error:
        raise QuotaError(f"Cannot use the state file {path}: {error}. {_fix(error)}") from error


def _fix(error: Exception) -> str:
    if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
        return f"Another task has had it for {LOCK_SECONDS} s: try again"
    if isinstance(error, OSError | sqlite3.OperationalError):
        return "Check state_path, the account that the task runs as, and the free space"
    return "Check state_path. If the file is damaged, restore it, or move it away and provision again"


@contextmanager
def _locked(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)  # SQLite gives its journal the same mode
    with closing(_connect(path)) as database:
        database.execute("BEGIN IMMEDIATE")
        _prepare(database, path)
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
        yield database
        database.execute("COMMIT")


@contextmanager
def _copied(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
        if path.exists():
            with closing(_connect(path)) as database:
                # A read takes the shared lock within the time-out, where backup() would wait for ever.
                database.execute("BEGIN")
                database.execute("SELECT 1 FROM sqlite_master").fetchall()
                database.backup(copy)
        _prepare(copy, path)
        yield copy


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=LOCK_SECONDS, isolation_level=None)


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if version > SCHEMA_VERSION:
        raise QuotaError(
            f"The state file {path} has schema version {version}, which is newer than this collection's "
            f"{SCHEMA_VERSION}. It was left untouched. Upgrade userquota.core"
        )
    if not tables:
        for statement in _SCHEMA:
            database.execute(statement)
    elif application != APPLICATION_ID:
        raise QuotaError(f"{path} is another program's database. It was left untouched. Set state_path to another file")
