# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What accounts have used over time, in one SQLite file on the controller. No verdict reads it.

A sample is added to its day's sums as soon as the next one arrives. So the file grows by a row for each account and
day, however often samples come and however much they differ.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Final, NamedTuple

from ...module_utils._core.amounts import KIB, MILLI
from ...module_utils._core.errors import QuotaError
from ...module_utils._report.model import Owner, Report

FORMAT_VERSION: Final = 1
DAY: Final = 86_400
_APPLICATION_ID: Final = 0x55514853  # "UQHS"
_EPOCH: Final = date(1970, 1, 1)
_LOCK_SECONDS: Final = 60


class SampledUsage(NamedTuple):
    """In millicores, MiB and devices. Summed over time, each is multiplied by seconds."""

    cores: int
    running_cores: int
    memory: int
    running_memory: int
    disk: int
    devices: int
    running_devices: int


class Sum(NamedTuple):
    source: str  # the report's name: a cluster, or a workspace host
    policy: str
    account: str
    seconds: int  # that samples of this account cover
    usage: SampledUsage


class Period(NamedTuple):
    first: date
    last: date
    covered: Mapping[str, int]  # by source, the seconds that its samples cover
    sums: Sequence[Sum]

    @property
    def seconds(self) -> int:
        return ((self.last - self.first).days + 1) * DAY


_SUMMED: Final = ("seconds", *SampledUsage._fields)
# A day is counted from 1970, in UTC. Each source has an account with no name, which says when it was sampled at all.
_SCHEMA: Final = (
    "CREATE TABLE sources (name TEXT PRIMARY KEY, sampled INTEGER, summed_until INTEGER, sample TEXT)",
    "CREATE TABLE accounts (id INTEGER PRIMARY KEY, source TEXT, policy TEXT, name TEXT, "
    "UNIQUE (source, policy, name))",
    f"CREATE TABLE days (day INTEGER, account INTEGER, {', '.join(f'{name} INTEGER' for name in _SUMMED)}, "
    "PRIMARY KEY (day, account)) WITHOUT ROWID",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_ADD: Final = (
    f"INSERT INTO days VALUES (?, ?{', ?' * len(_SUMMED)}) ON CONFLICT (day, account) "
    f"DO UPDATE SET {', '.join(f'{name} = {name} + excluded.{name}' for name in _SUMMED)}"
)
_SUM: Final = (
    f"SELECT source, policy, name, {', '.join(_SUMMED)} FROM accounts JOIN ("
    f"SELECT account, {', '.join(f'sum({name}) AS {name}' for name in _SUMMED)} "
    "FROM days WHERE day BETWEEN ? AND ? GROUP BY account) ON account = id ORDER BY source, policy, name"
)


def sample_of(report: Report) -> dict[tuple[str, str], SampledUsage]:
    """Take each account's usage, by policy and account. One that is unknown is left out, not counted as none."""
    return {(owner.policy, owner.account): usage for owner in report.accounts if (usage := _usage(owner))}


def _usage(owner: Owner) -> SampledUsage | None:
    used = owner.usage
    if used is None or used.get("storage_gib", 0) is None:
        return None
    if "cpus" in used:  # a workspace takes CPUs and memory only while it runs
        cores, memory = round(used["cpus"] * MILLI), round(used["memory_mib"])
        return SampledUsage(cores, cores, memory, memory, round(used["storage_gib"] * KIB), 0, 0)
    both = used, used["running"]
    cores, running_cores = (round(each["cores"] * MILLI) for each in both)
    memory, running_memory = (round(each["memory_mib"]) for each in both)
    devices, running_devices = (sum(each["pci"].values()) for each in both)
    disk = round(sum(used["disk_gib"].values()) * KIB)
    return SampledUsage(cores, running_cores, memory, running_memory, disk, devices, running_devices)


def append(path: Path, source: str, now: int, sample: Mapping[tuple[str, str], SampledUsage], longest_gap: int) -> int:
    """Store a sample, and count the one before it as true until now, unless that is more than `longest_gap` ago.

    Returns the seconds that were left uncovered for that reason.
    """
    with _opened(path, write=True) as db:
        named = {("", ""): SampledUsage(*[0] * len(SampledUsage._fields)), **sample}
        db.executemany("INSERT OR IGNORE INTO accounts VALUES (NULL, ?, ?, ?)", ((source, *key) for key in named))
        known = db.execute("SELECT id, policy, name FROM accounts WHERE source = ?", [source])
        current = {number: named[policy, name] for number, policy, name in known if (policy, name) in named}
        last = db.execute("SELECT sampled, summed_until, sample FROM sources WHERE name = ?", [source]).fetchone()
        sampled, summed_until, earlier = last or (now, 0, "[]")
        gap = now - sampled if now - sampled > longest_gap else 0
        # After the clock was set back, no second is counted twice.
        for day, seconds in () if gap else _by_day(max(sampled, summed_until), now):
            still_there = ((number, usage) for number, usage in json.loads(earlier) if number in current)
            rows = ((day, number, seconds, *(seconds * each for each in usage)) for number, usage in still_there)
            db.executemany(_ADD, rows)
            summed_until = now
        stored = json.dumps([*current.items()], separators=(",", ":"))
        db.execute("REPLACE INTO sources VALUES (?, ?, ?, ?)", [source, now, summed_until, stored])
    return gap


def _by_day(start: int, end: int) -> Iterator[tuple[int, int]]:
    while start < end:
        until = min(end, (start // DAY + 1) * DAY)
        yield start // DAY, until - start
        start = until


def read_period(path: Path, first: date | None, last: date | None) -> Period:
    """Read the sums from one day through another. Without one, from the history's first day or through its last."""
    if first and last and first > last:
        raise QuotaError(f"The period begins on {first}, which is after its end on {last}")
    if not path.exists():
        raise QuotaError(f"There is no history at {path}. Reports write one when quota_report_history names it")
    with _opened(path, write=False) as db:
        known = db.execute("SELECT (SELECT min(day) FROM days), (SELECT max(day) FROM days)").fetchone()
        if known[0] is None and not (first and last):
            raise QuotaError(f"The history {path} covers no time yet: that takes two samples that are close together")
        begin, end = (_EPOCH + timedelta(day or 0) for day in known)
        first, last = first or min(begin, last or begin), last or max(end, first or end)
        rows = db.execute(_SUM, [(first - _EPOCH).days, (last - _EPOCH).days])
        sums = [
            Sum(source, policy, name, seconds, SampledUsage(*usage)) for source, policy, name, seconds, *usage in rows
        ]
        covered = {source: 0 for (source,) in db.execute("SELECT name FROM sources ORDER BY name")}
    covered |= {each.source: each.seconds for each in sums if not each.account}
    return Period(first, last, covered, [each for each in sums if each.account])


@contextmanager
def _opened(path: Path, *, write: bool) -> Iterator[sqlite3.Connection]:
    """Open the history for one transaction. A file that is not one of this format is refused, and left as it is."""
    try:
        if write and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        with closing(sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if write and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    db.execute(statement)
            if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                raise QuotaError(f"{path} is not a history of quota reports: name another file")
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
                raise QuotaError(f"The history {path} has format {version}, from a newer release: upgrade this one")
            yield db
            db.execute("COMMIT")
    except (OSError, sqlite3.Error) as error:
        raise QuotaError(f"Cannot {'write' if write else 'read'} the history {path}: {error}") from None
