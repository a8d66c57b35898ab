"""The history of reports, and the statement that sums it."""

import csv
import io
import random
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._report.model import Owner, Report
from ansible_collections.userquota.core.plugins.plugin_utils.report import history
from ansible_collections.userquota.core.plugins.plugin_utils.report.history import SampledUsage
from ansible_collections.userquota.core.plugins.plugin_utils.report.statement import (
    day_of,
    statement_csv,
    statement_table,
)

MIDNIGHT = int(datetime(2027, 1, 1, tzinfo=UTC).timestamp())
FIRST, SECOND = date(2027, 1, 1), date(2027, 1, 2)
ANN, LAB = ("physics", "ann@ldap"), ("physics", "project lab")
USED = SampledUsage(4000, 1000, 8192, 2048, 10240, 2, 1)
VERSION_1 = """
CREATE TABLE sources (name TEXT PRIMARY KEY, sampled INTEGER, summed_until INTEGER, sample TEXT);
CREATE TABLE accounts (id INTEGER PRIMARY KEY, source TEXT, policy TEXT, name TEXT, UNIQUE (source, policy, name));
CREATE TABLE days (day INTEGER, account INTEGER, seconds INTEGER, cores INTEGER, running_cores INTEGER, memory INTEGER,
    running_memory INTEGER, disk INTEGER, devices INTEGER, running_devices INTEGER,
    PRIMARY KEY (day, account)) WITHOUT ROWID;
INSERT INTO sources VALUES ('proxmox', 1798765200, 1798765200,
    '[[1,[0,0,0,0,0,0,0]],[2,[4000,1000,8192,2048,10240,2,1]]]');
INSERT INTO accounts VALUES (1, 'proxmox', '', ''), (2, 'proxmox', 'physics', 'ann@ldap');
INSERT INTO days VALUES (20819, 1, 3600, 0, 0, 0, 0, 0, 0, 0),
    (20819, 2, 3600, 14400000, 3600000, 29491200, 7372800, 36864000, 7200, 3600);
PRAGMA application_id = 1431390291;
PRAGMA user_version = 1;
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "reports" / "history.sqlite"


def take(path, samples, source="proxmox"):
    """`samples` go by the hour after midnight. Returns the gaps."""
    return [history.append(path, source, MIDNIGHT + int(hour * 3600), each, 3900) for hour, each in samples.items()]


def rows(path, first=None, last=None):
    text = statement_csv(history.read_period(path, first, last))
    return {row["name"]: row for row in csv.DictReader(io.StringIO(text))}


def figures(row):
    return [float(value) for value in list(row.values())[6:]]


def made_by(path, script):
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def test_hours_for_each_account_and_policy(path):
    both = {ANN: USED, LAB: USED}
    take(path, {0: both, 1: {**both, ANN: USED._replace(cores=8000)}, 1.5: both})
    found = rows(path)
    assert [(row["kind"], row["policy"], row["from"]) for row in found.values()] == [
        (kind, "physics", "2027-01-01") for kind in ("policy", "user", "project")
    ]
    assert figures(found["lab"]) == [1.5, 6.25, 6, 1.5, 12, 3, 15, 3, 1.5]
    assert figures(found["physics"]) == [1.5, 6.25, 14, 3, 24, 6, 30, 6, 3]
    table = statement_table(history.read_period(path, None, None), 1)
    assert "proxmox: samples cover 1.5 of 24 hours (6.25%). The rest is not counted." in table
    assert table.splitlines()[-2].split() == ["ann@ldap", "physics", "8", "1.5", "12", "3", "15", "3", "1.5", "6.25%"]
    assert (table.splitlines()[-1], stat.S_IMODE(path.stat().st_mode)) == ("and 1 more, in the CSV", 0o600)


def test_a_gap_and_unknown_usage_are_not_filled(path):
    both = {ANN: USED, LAB: USED}
    assert take(path, {0: both, 1: both, 9: both, 10: {ANN: USED}, 11: both, 12: both}) == [0, 0, 8 * 3600, 0, 0, 0]
    found = rows(path)
    assert (figures(found["ann@ldap"])[:3], figures(found["lab"])[:3]) == ([4, 16.66, 16], [2, 8.33, 8])
    nothing = history.read_period(path, SECOND, SECOND)
    assert (nothing.sums, "cover 0 of 24 hours (0%)" in statement_table(nothing, 0)) == ([], True)


def test_a_clock_that_jumps_counts_no_hour_twice_and_stops_nothing(path):
    for hour in (0, 1, 2, 1, 1.5, 2.5, 90_000, 3, 4):
        take(path, {hour: {ANN: USED}})
    assert figures(rows(path)["ann@ldap"])[0] == 3.5


def test_any_period_is_the_sum_of_its_samples(path):
    rng, now, expected, earlier = random.Random(1), MIDNIGHT, {}, None
    for _sample in range(150):
        cores = rng.randrange(9000)
        history.append(path, "proxmox", now, {ANN: USED._replace(cores=cores)}, 3900)
        for minute in range(earlier[0], now, 60) if earlier and now - earlier[0] <= 3900 else ():
            day = datetime.fromtimestamp(minute, UTC).date()
            expected[day] = expected.get(day, 0) + 60 * earlier[1]
        earlier, now = (now, cores), now + 60 * rng.randint(1, 80)
    assert len(expected) > 3
    for first in expected:
        for last in (day for day in expected if day >= first):
            (found,) = history.read_period(path, first, last).sums
            assert found.usage.cores == sum(amount for day, amount in expected.items() if first <= day <= last)


def test_more_samples_in_a_day_take_no_more_room(path):
    def sample(seed):
        return {("", f"u{number}@ldap"): USED._replace(cores=4000 + (number * seed) % 999) for number in range(200)}

    take(path, {hour: sample(hour) for hour in range(12)})
    size = path.stat().st_size
    take(path, {12 + quarter / 4: sample(quarter) for quarter in range(48)})
    assert path.stat().st_size <= size + 4096


def test_hosts_write_to_one_file_at_once(path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda host: take(path, {hour: {ANN: USED} for hour in range(5)}, host), "abcd"))
    assert history.read_period(path, None, None).covered == dict.fromkeys("abcd", 4 * 3600)


def test_a_workspace_host_and_unknown_usage():
    used = {"cpus": 1.5, "memory_mib": 1024, "storage_gib": 2}
    usages = {"ann": used, "bo": {**used, "storage_gib": None}, "cy": None}
    report = Report([Owner("user", name, usage=usage) for name, usage in usages.items()], [])
    assert history.sample_of(report) == {("", "ann"): SampledUsage(1500, 1500, 1024, 1024, 2048, 0, 0)}


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", 'a",=1', "'); DROP TABLE days; --"])
def test_names_stay_text(path, text):
    take(path, {hour: {(text, text): USED} for hour in (0, 1)}, source=text)
    table = list(csv.reader(io.StringIO(statement_csv(history.read_period(path, None, None)))))
    assert [row[2].removeprefix("'") for row in table[1:]] == [text.removeprefix("'")] * 2
    assert [cell for row in table for cell in row if cell.startswith(tuple("=+-@"))] == []


def test_format_1_is_read_and_continued(path):
    made_by(path, VERSION_1)
    take(path, {2: {ANN: USED}})
    assert figures(rows(path)["ann@ldap"]) == [2, 8.33, 8, 2, 16, 4, 20, 4, 2]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"{VERSION_1} PRAGMA user_version = 2;", "newer release"),
        ("CREATE TABLE t (a);", "not a history"),
        ("", "not a database"),
    ],
)
def test_another_file_is_refused_and_left_alone(path, script, cause):
    made_by(path, script)
    if not script:
        path.write_text("source,kind,name\n" * 99)
    before = path.read_bytes()
    for attempt in (lambda: take(path, {0: {ANN: USED}}), lambda: rows(path)):
        with pytest.raises(QuotaError, match=cause):
            attempt()
    assert path.read_bytes() == before


def test_mistakes_are_named(path):
    with pytest.raises(QuotaError, match="There is no history"):
        rows(path)
    take(path, {0: {ANN: USED}})
    with pytest.raises(QuotaError, match="covers no time yet"):
        rows(path)
    with pytest.raises(QuotaError, match="after its end"):
        rows(path, SECOND, FIRST)
    for text in ("01/02/2027", "2027-02-30", "2027-01-01 10:00", datetime(2027, 1, 1, 10, tzinfo=UTC)):
        with pytest.raises(QuotaError, match="is not a day"):
            day_of(text)
    assert [day_of(each) for each in (" 2027-01-01 ", FIRST, "", None)] == [FIRST, FIRST, None, None]
