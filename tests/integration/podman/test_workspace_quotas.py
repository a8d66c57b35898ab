"""cows_user_quota."""

import json

import pytest

from tests.support.harness import run_module

NO_LIMITS = {"cpus": 0, "memory_mib": 0, "storage_gib": 0, "workspaces": 0, "running_workspaces": 0}


@pytest.fixture
def quota(tmp_path):
    return lambda check_mode=False, **given: run_module(
        "cows_user_quota", {"state_path": str(tmp_path / "state.db"), **given}, check_mode=check_mode, diff=True
    )


def test_one_user_keeps_what_is_not_given(quota):
    record = {"quota": {**NO_LIMITS, "cpus": 2}, "admin": False, "disabled": False}
    assert quota(user="alice", quota={"cpus": 2}, check_mode=True)["changed"]
    assert quota(user="alice", quota={"cpus": 2})["diff"] == {"before": {}, "after": {"alice": record}}
    assert quota(user="alice", disabled=True)["users"] == {"alice": {**record, "disabled": True}}
    assert quota(user="alice", quota={})["users"] == {"alice": {**record, "quota": None, "disabled": True}}
    assert [quota(user="alice", state="absent")["changed"] for _run in range(2)] == [True, False]


def test_every_spelling_is_the_same_quota(quota):
    quota(user="zoë", quota={"cpus": 0.1, "memory_mib": 512, "storage_gib": 0.3})
    for entry in (
        {"cpus": "0.1", "memory-mib": " 512 ", "storage-gib": "0.30", "workspaces": "Unlimited", "admin": "no"},
        {"quota": {"cpus": 0.1, "memory_mib": 512.0, "storage_gib": 0.3, "workspaces": 0}},
    ):
        result = quota(users={"zoë": entry})
        assert (result["failed"], result["changed"]) == (False, False)
    assert result["users"]["zoë"]["quota"] == {**NO_LIMITS, "cpus": 0.1, "memory_mib": 512, "storage_gib": 0.3}


def test_many_users_are_whole_records_and_only_changes_are_logged(quota, tmp_path):
    quota(users={"alice": {"admin": True, "cpus": 1}, "bob": {"cpus": 1}, "carol": {"cpus": 1}})
    result = quota(users={"alice": {"cpus": 1}, "bob": {"cpus": 1}}, audit_log=str(tmp_path / "log"))
    assert result["changed_users"] == ["alice"]
    line = json.loads((tmp_path / "log").read_text())
    assert (line["user"], line["old"]["admin"], line["new"]["admin"]) == ("alice", True, False)
    assert quota(users=["carol", "dave"], state="absent")["changed_users"] == ["carol"]


def test_all_mistakes_are_reported_and_nothing_is_written(quota):
    mistakes = [
        ({"cpu": 1}, "unknown key 'cpu'; did you mean `cpus`?"),
        ({"cpus": -1}, "negative"),
        ({"cpus": True}, "must be a number"),
        ({"cpus": None}, "an empty value"),
        ({"workspaces": 1.5}, "must be a whole number"),
        ({"cpus": "8G"}, "no unit"),
        ({"memory_mib": 1, "memory-mib": 2}, "gives memory_mib twice"),
        ({"cpus": 1, "quota": {}}, "in one place"),
        ({"admin": "perhaps"}, "must be true or false"),
        (None, "must be a mapping"),
    ]
    users = {f"user{index}": entry for index, (entry, _reason) in enumerate(mistakes)}
    lines = quota(users={"good": {"cpus": 1}, **users})["msg"].splitlines()
    for user, line, (_entry, reason) in zip(users, lines, mistakes, strict=True):
        assert line.startswith(f"users.{user}")
        assert reason in line
    assert not quota(user="good", state="absent")["changed"]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"user": "", "admin": True}, "is no user name"),
        ({"user": "", "state": "absent"}, "is no user name"),
        ({"user": "alice"}, "give quota, admin or disabled"),
        ({"users": None}, "users must map"),
        ({"users": ["alice"]}, "users must map"),
        ({"users": "alice", "state": "absent"}, "list of names"),
    ],
)
def test_bad_input(quota, given, reason):
    result = quota(**given)
    assert result["failed"]
    assert reason in result["msg"]
