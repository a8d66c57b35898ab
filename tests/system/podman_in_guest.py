"""What needs cgroup v2: limits that Podman enforces, and paused containers. test_podman_guest.py runs this."""

import os
from pathlib import Path

import pytest

from tests.support.workspaces import MIB, broken, codes
from tests.system.podman_host import ACCOUNT, account, owned_by, rootless

CGROUPS = Path("/sys/fs/cgroup")


@pytest.fixture(scope="module")
def podman():
    """Delegate the controllers to the account, as systemd would."""
    (CGROUPS / "cgroup.subtree_control").write_text("+cpu +memory +pids")
    (CGROUPS / ACCOUNT).mkdir()
    (CGROUPS / ACCOUNT / "cgroup.procs").write_text("0")
    for path in (CGROUPS, *CGROUPS.rglob("*")):
        os.chown(path, account().pw_uid, account().pw_gid)
    with rootless() as podman:
        yield podman


@pytest.fixture
def host(podman, tmp_path):
    with podman.host(tmp_path / "state.db") as host:
        host.options["api_timeout"] = 300
        host.settings(cpu_overbooking_factor=4)
        host.users(alice={"cpus": 0.75, "memory_mib": 96, "running_workspaces": 2})
        yield host


def test_enforced_limits_count_while_running_or_paused(podman, host):
    verdict = host.create("alice", "first", cpus=0.5, memory_mib=64)
    assert verdict["admitted"]  # without allow_unenforced_limits
    podman.run("first", verdict["labels"], "--cpus=0.5", "--memory=64m")
    host.release("alice", verdict["hold"])
    cgroup = CGROUPS / podman("inspect", "--format={{.State.CgroupPath}}", "first").lstrip("/")
    assert (cgroup / "cpu.max").read_text().split() == ["50000", "100000"]
    assert int((cgroup / "memory.max").read_text()) == 64 * MIB

    podman.run("by-quota", owned_by("alice"), "--cpu-quota=12500", "--cpu-period=50000", "--memory=32m")
    podman("pause", "first")
    report = host.info()
    assert codes(report) == [("overbooked", "info", None)]
    guests = {guest["name"]: (guest["status"], guest["usage"]["cores"]) for guest in report["users"]["alice"]["guests"]}
    assert guests == {"first": ("paused", 0.5), "by-quota": ("running", 0.25)}
    assert broken(host.ask("alice", 0.001, 1)) == ["cpus", "memory", "running_workspaces"]

    podman("unpause", "first")
    podman("stop", "first")
    assert host.start("alice", "first", state="checked")["growth"]["cpus"] == 0.5
    assert broken(host.ask("alice", 0.5, 64)) == []


def test_labels_do_not_stand_in_for_limits_that_podman_could_enforce(podman, host):
    podman.run("greedy", host.ask("alice", 0.25, 16)["labels"])
    report = host.info()
    assert report["users"]["alice"]["usage"]["cpus"] == report["host"]["cpus"]
    assert report["users"]["alice"]["usage"]["memory_mib"] == report["host"]["memory_mib"]
    assert ("unbounded_guest", "warning", "alice") in codes(report)
