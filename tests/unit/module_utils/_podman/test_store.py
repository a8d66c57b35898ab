import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from ansible_collections.userquota.core.plugins.module_utils._podman import store
from ansible_collections.userquota.core.plugins.module_utils._podman.records import WorkspaceRecord
from tests.support.reference import ROOT

# More than SQLite's cache holds, so that half of the transaction is in the file when the process dies.
KILLED_WRITER = f"""
import os, signal, sys
from {store.__name__} import WorkspaceRecord, open_store
with open_store(sys.argv[1], write=True) as store:
    for index in range(1000):
        store.put_record(str(index) * 1000, WorkspaceRecord(admin=True))
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "a ?#% folder/state.db"
    with store.open_store(path, write=True) as opened:
        opened.put_record("alice", WorkspaceRecord(admin=True))
    return path


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


def test_only_its_owner_can_read_it(path):
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    path.chmod(0o644)
    with store.open_store(path, write=True):
        assert path.stat().st_mode & 0o777 == 0o600


def test_it_survives_a_kill_in_mid_write(path):
    size = path.stat().st_size
    environment = {**os.environ, "PYTHONPATH": str(ROOT / ".collections")}
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, path], env=environment).returncode == -signal.SIGKILL
    assert path.stat().st_size > size
    for write in (False, True):
        with store.open_store(path, write=write) as opened:
            assert (opened.users(), len(opened.events())) == (["alice"], 1)


def test_a_change_and_its_event_stand_or_fall_together(path):
    sql(path, "CREATE TRIGGER full BEFORE INSERT ON records BEGIN SELECT RAISE(FAIL, 'disk full'); END")
    with pytest.raises(QuotaError, match="disk full"), store.open_store(path, write=True) as opened:
        opened.put_record("bob", WorkspaceRecord())
    with store.open_store(path, write=False) as opened:
        assert [event["user"] for event in opened.events()] == ["alice"]


@pytest.mark.parametrize("write", [False, True])
@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 2"), "newer than this collection's 1"),
        (lambda path: sql(path, "PRAGMA application_id = 0"), "another program's database"),
        (lambda path: sql(path, "UPDATE records SET document = '['"), "a row is damaged"),
        (lambda path: path.write_text("users: {}\n" * 20), "not a database"),
    ],
)
def test_a_file_that_cannot_be_understood_is_left_untouched(path, spoil, reason, write):
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(QuotaError, match=reason), store.open_store(path, write=write) as opened:
        opened.put_record("alice", None)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_waiting_for_the_lock_ends(path, monkeypatch):
    monkeypatch.setattr(store, "LOCK_SECONDS", 0.05)
    with (
        store.open_store(path, write=True),
        pytest.raises(QuotaError, match="try again"),
        store.open_store(path, write=True),
    ):
        pass


def test_bad_paths(path):
    for bad, reason in [("state.db", "absolute"), (path.parent, "Check state_path"), (path / "x", "Check state_path")]:
        with pytest.raises(QuotaError, match=reason), store.open_store(bad, write=True):
            pass
