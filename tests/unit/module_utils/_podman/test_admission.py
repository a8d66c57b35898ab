import json
import time

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from tests.support.workspaces import at_once, broken

SHAPE = {"name": "web", "image": "image", "cpus": 2, "memory": "64m"}


def test_a_denial_has_the_figures(podman, host):
    host.users(alice={"cpus": 4})
    podman.add("web", "alice", cpus=2.5)
    host.ask("alice", state="held")
    verdict = host.ask("alice", state="held")
    message = "alice: 1 more CPU does not fit: 2.5 of 4 are in use and 1 held for other requests"
    figures = {"limit": 4, "used": 2.5, "held": 1, "requested": 1}
    assert verdict["violations"] == [{"dimension": "cpus", "scope": "total", **figures, "message": message}]
    assert (verdict["msg"], verdict["hold"], verdict["changed"], verdict["labels"]) == (message, None, False, {})


@pytest.mark.parametrize(
    ("status", "fits"),
    [
        ("running", False),
        ("paused", False),
        ("stopping", False),
        ("unknown", False),
        ("exited", True),
        ("created", True),
    ],
)
def test_which_statuses_take_cpu(podman, host, status, fits):
    host.users(alice={"cpus": 1})
    podman.add("web", "alice", status=status)
    assert host.ask("alice")["admitted"] is fits


@pytest.mark.parametrize(
    ("controllers", "limits", "charged"),
    [
        (["cpu", "memory"], {"cpus": 0.29}, (0.29, 64)),
        (["cpu", "memory"], {"cpus": 0, "CpuQuota": 25000, "CpuPeriod": 50000}, (0.5, 64)),
        (["cpu", "memory"], {"cpus": 0, "CpuQuota": -1, "Memory": -1}, (8, 16384)),
        (["memory"], {"cpus": 0}, (3, 64)),
        ([], {"cpus": 0, "memory_mib": 0}, (3, 1)),
        ([], {"cpus": 0, "memory_mib": 0, "labels": {"cows.cpus": "-1", "cows.memory_bytes": "1"}}, (8, 16384)),
    ],
)
def test_what_a_running_workspace_is_charged(podman, host, controllers, limits, charged):
    host.users(alice={"admin": True})
    podman.info["host"]["cgroupControllers"] = controllers
    podman.add("web", "alice", **{"labels": {"cows.cpus": "3", "cows.memory_bytes": "1048576"}, **limits})
    usage = host.ask("alice")["usage"]
    assert (usage["cpus"], usage["memory_mib"]) == charged


def test_a_tiny_limit_is_not_unlimited(host):
    host.users(alice={"cpus": 0.00001})
    assert broken(host.ask("alice")) == ["cpus"]


def test_unenforced_limits_need_consent(podman, host):
    host.users(alice={"admin": True})
    podman.info["host"]["cgroupControllers"] = ["memory", "pids"]
    assert "would not enforce the cpu limit" in host.ask("alice")["msg"]
    host.settings(allow_unenforced_limits=True)
    assert host.ask("alice")["admitted"]


@pytest.mark.parametrize(
    ("status", "arguments", "cpus", "workspaces", "held"),
    [
        (None, {}, 2, 1, True),
        (None, {"state": "present"}, 0, 1, True),
        (None, {"state": "stopped"}, 0, 1, True),
        (None, {"state": "absent"}, 0, 0, False),
        ("running", {}, 0, 0, True),
        ("running", {"cpus": 4}, 1, 0, True),
        ("running", {"cpus": 4, "state": "created"}, 1, 0, True),
        ("running", {"cpus": 4, "restart": True}, 0, 0, True),
        ("running", {"cpus": 4, "state": "stopped"}, 0, 0, False),
        ("exited", {}, 2, 0, True),
        ("exited", {"image": None}, 3, 0, True),
        ("exited", {"force_restart": "yes"}, 3, 0, True),
        ("exited", {"state": "present"}, 0, 0, True),
        ("exited", {"state": "present", "image": None, "restart": True}, 3, 0, True),
    ],
)
def test_a_task_is_priced_by_what_the_module_will_do(podman, host, status, arguments, cpus, workspaces, held):
    host.users(alice={"cpus": 4})
    if status:
        podman.add("web", "alice", cpus=3, status=status)
    verdict = host.task("alice", **{**SHAPE, **arguments})
    assert (verdict["growth"].get("cpus", 0), verdict["growth"].get("workspaces", 0)) == (cpus, workspaces)
    assert (verdict["changed"], bool(verdict["hold"])) == (bool(cpus or workspaces), held)


def test_a_workspace_that_was_updated_starts_at_its_real_size(podman, host):
    host.users(alice={"cpus": 2})
    podman.add("web", "alice", cpus=3, status="exited", labels=host.ask("alice", 2)["labels"])
    assert broken(host.task("alice", **SHAPE)) == ["cpus"]


def test_room_stays_taken_while_a_task_replaces_its_workspace(podman, host):
    host.users(alice={"cpus": 3})
    podman.add("web", "alice", cpus=2)
    host.task("alice", **SHAPE, recreate=True)
    assert host.ask("alice", 1)["admitted"]
    del podman.containers["web"]
    assert broken(host.ask("alice", 2)) == ["cpus"]


def test_over_quota_or_disabled_one_can_still_wind_down(podman, host):
    host.users(alice={"cpus": 1})
    podman.add("web", "alice", cpus=3)
    assert (host.create("alice", "web", 2)["admitted"], host.start("alice", "web")["hold"]) == (True, None)
    host.users(alice={"cpus": 1, "disabled": True})
    assert host.task("alice", name="web", state="stopped")["admitted"]
    assert host.task("alice", name="web", state="absent")["admitted"]
    assert broken(host.task("alice", **{**SHAPE, "name": "new"}, state="stopped")) == ["disabled"]


def test_a_hold_counts_once_with_its_retry_and_its_workspace(podman, host):
    host.users(alice={"cpus": 3})
    first, second = (host.create("alice", "web", 2)["hold"] for _attempt in range(2))
    assert None not in (first, second)
    podman.add("web", "alice", cpus=2)
    assert host.ask("alice", 1)["admitted"]
    podman.containers.clear()
    host.release("alice", first)
    assert broken(host.ask("alice", 2)) == ["cpus"]
    host.release("alice", second)
    assert host.ask("alice", 3)["admitted"]


def test_a_hold_expires(host, monkeypatch):
    host.users(alice={"cpus": 1})
    old = host.ask("alice", state="held", hold_seconds=60)["hold"]
    assert not host.ask("alice")["admitted"]
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert host.ask("alice", state="held")["admitted"]
    assert not host.release("alice", old)["changed"]


def test_release(podman, host):
    assert [host.release("alice", hold)["changed"] for hold in (None, "", "unknown")] == [False] * 3
    assert not host.state_path.parent.exists()
    host.users(alice={"cpus": 1})
    hold = host.create("alice", "web")["hold"]
    with pytest.raises(QuotaError, match="is for alice, not for bob"):
        host.release("bob", hold)
    assert host.release("alice", hold, check_mode=True)["changed"]
    podman.add("web", None)
    with pytest.raises(QuotaError, match="counts toward nobody's quota"):
        host.release("alice", hold)
    assert not host.release("alice", hold)["changed"]


def test_checking_writes_nothing(host):
    host.users(alice={"cpus": 1})
    before = host.state_path.read_bytes()
    checked, dry = host.ask("alice"), host.ask("alice", state="held", check_mode=True)
    assert [(each["admitted"], each["hold"], each["changed"]) for each in (checked, dry)] == [
        (True, None, False),
        (True, None, True),
    ]
    assert host.state_path.read_bytes() == before


def test_nobody_acts_on_another_container(podman, host):
    host.users(alice={"admin": True}, bob={"admin": True})
    identifier = podman.add("bobs", "bob")
    podman.add("plain", None)
    host.create("bob", "coming")
    for name, reason in [
        ("bobs", "belongs to bob"),
        (identifier, "belongs to bob"),
        (identifier[:2], "start of another container's id"),
        ("plain", "nobody's quota"),
        ("coming", "held for a workspace of bob"),
    ]:
        for state in ("started", "absent"):
            with pytest.raises(QuotaError, match=reason):
                host.task("alice", **{**SHAPE, "name": name}, state=state)
    assert host.task("alice", **{**SHAPE, "name": "bob"})["admitted"]


@pytest.mark.parametrize(("users", "admitted"), [(1, 3), (10, 8)])
def test_twenty_at_once(host, users, admitted):
    host.users(**{f"user{index}": {"cpus": 3} for index in range(users)})
    verdicts = at_once(20, lambda index: host.ask(f"user{index % users}", state="held"))
    assert sum(verdict["admitted"] for verdict in verdicts) == admitted


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"resources": {"cpus": 1}}, "needs both cpus and memory_mib"),
        ({"resources": {"cpus": 0, "memory_mib": 1}}, "cpus must be above 0"),
        ({"resources": {"cpus": -1, "memory_mib": 1}}, "negative"),
        ({"resources": {"cpus": "nan", "memory_mib": 1}}, "must be a number"),
        ({"resources": {"cpus": 1, "memory_mib": "4 sticks"}}, "memory_mib must be a number, not .4 sticks."),
        ({"resources": {"cpu": 1, "memory_mib": 1}}, "did you mean `cpus`"),
        ({"request": {"operation": "clone"}}, "create or start, not clone"),
        ({"request": {"operation": "start"}}, "takes request.name"),
        ({"request": {"operation": "start", "name": "ghost"}}, "no workspace named ghost"),
        ({"request": {"name": "/web", "params": {"cpus": 1, "memory_mib": 1}}}, "no name for a workspace"),
    ],
)
def test_bad_requests(host, options, reason):
    host.users(alice={"admin": True})
    with pytest.raises(QuotaError, match=reason):
        host.admit("alice", **options)


def test_memory_takes_a_unit(host):
    host.users(alice={"memory_mib": 1024})
    assert [host.ask("alice", memory_mib=size)["admitted"] for size in ("1g", "1.1g")] == [True, False]


@pytest.mark.parametrize("user", ["", " ", "alice ", "a\nb", "x" * 256])
def test_bad_user_names(host, user):
    for call in (host.ask, lambda user: host.info([user]), lambda user: host.task(user, **SHAPE)):
        with pytest.raises(QuotaError, match="is no user name"):
            call(user)


def test_decisions_are_logged(podman, host, tmp_path):
    host.users(alice={"cpus": 1})
    log = host.options["audit_log"] = tmp_path / "audit.jsonl"
    host.release("alice", host.ask("alice", state="held")["hold"])
    host.ask("alice", 2)
    podman.info["host"]["cpus"] = 0
    with pytest.raises(QuotaError, match="capacity is unknown"):
        host.ask("alice")
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [line.get("verdict", line["event"]) for line in lines] == ["admitted", "release", "denied", "error"]
