"""The seven steps of admission, the gate and the playbook, against real rootless Podman."""

import json
import shutil
import signal
import time

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.errors import QuotaError
from tests.support.harness import run_playbook
from tests.support.workspaces import at_once, broken, codes, manual
from tests.system.podman_host import IMAGE, owned_by, rootless


@pytest.fixture(scope="module")
def podman():
    with rootless("overlay") as podman:
        assert podman("info", "--format={{.Store.GraphDriverName}}") == "overlay"
        yield podman


@pytest.fixture
def host(podman, tmp_path):
    with podman.host(tmp_path / "state.db") as host:
        host.settings(allow_unenforced_limits=True, cpu_overbooking_factor=100)
        yield host


@pytest.fixture
def launch(podman, host):
    """Hold, run and release, as another tool would."""

    def launch(user, name, *options, cpus=1, memory_mib=64, verb="run"):
        verdict = host.create(user, name, cpus, memory_mib)
        if verdict["admitted"]:
            podman.run(name, verdict["labels"], f"--cpus={cpus}", f"--memory={memory_mib}m", *options, verb=verb)
            assert host.release(user, verdict["hold"])["changed"]
        return verdict

    return launch


def test_step_1_a_disabled_user_is_denied(host, launch):
    host.users(alice={"cpus": 4})
    launch("alice", "kept", verb="create")
    host.users(alice={"cpus": 4, "disabled": True}, root={"admin": True, "disabled": True})
    assert broken(host.ask("alice")) == broken(host.start("alice", "kept")) == broken(host.ask("root")) == ["disabled"]


def test_step_2_whose_quota_binds(host):
    host.users(plain={}, zero={"cpus": 0}, free={"admin": True}, bound={"admin": True, "cpus": 1})
    verdicts = {user: broken(host.ask(user, cpus=2)) for user in ("stranger", "plain", "zero", "free", "bound")}
    assert verdicts == {"stranger": ["record"], "plain": ["record"], "zero": [], "free": [], "bound": ["cpus"]}


def test_step_3_only_running_workspaces_take_cpu_and_memory(podman, host, launch):
    host.users(alice={"cpus": 8}, al={"cpus": 8})
    launch("alice", "runs", cpus=1.5, memory_mib=128)
    launch("alice", "rests", cpus=2, verb="create")
    launch("al", "other")
    podman.run("unmanaged", {"cows.owner": "alice"})
    podman.run("ownerless", owned_by(""), verb="create")
    report = host.info()
    assert list(report["users"]) == ["al", "alice"]
    usage = report["users"]["alice"]["usage"]
    assert usage.pop("storage_gib") < 0.001  # the image is about 0.002
    assert usage == {"cpus": 1.5, "memory_mib": 128, "workspaces": 2, "running_workspaces": 1}
    assert report["host"]["usage"] == {"cpus": 2.5, "memory_mib": 192}
    assert ("no_owner", "warning", None) in codes(report)


def test_step_3_storage_is_measured_once(podman, host, launch):
    root, elsewhere = podman.directory("mounts"), podman.directory("mounts-not")
    home, inner = podman.directory("mounts/alice"), podman.directory("mounts/alice/inner")
    host.settings(mount_root=str(root))
    host.users(alice={"storage_gib": 1})
    launch("alice", "one", "-v", "data:/data", "-v", f"{home}:/home", "-v", f"{elsewhere}:/elsewhere")
    launch("alice", "two", "-v", "data:/data", "-v", f"{inner}:/inner", "-v", "/anonymous")
    for name, path, mib in [
        ("one", "/layer", 1),
        ("one", "/data/file", 2),
        ("two", "/inner/file", 4),
        ("two", "/anonymous/file", 8),
        ("one", "/elsewhere/file", 16),
    ]:
        podman.fill(name, path, mib)
    podman("stop", "two")
    assert host.ask("alice")["usage"]["storage_gib"] * 1024 == pytest.approx(15, abs=0.2)


def test_step_4_each_limit_denies(podman, host, launch):
    host.users(alice={"cpus": 2, "memory_mib": 128, "workspaces": 2, "running_workspaces": 2, "storage_gib": 0.002})
    assert launch("alice", "one")["admitted"]
    assert launch("alice", "two")["admitted"]  # exactly at every limit
    podman.fill("one", "/file", 3)
    assert broken(host.ask("alice")) == ["cpus", "memory", "workspaces", "running_workspaces", "storage"]

    podman("stop", "two")
    assert broken(host.start("alice", "two", state="checked")) == []
    host.users(alice={"cpus": 1.5, "memory_mib": 100, "workspaces": 1, "running_workspaces": 1, "storage_gib": 0.002})
    assert broken(host.start("alice", "two")) == ["cpus", "memory", "running_workspaces"]


def test_step_5_an_unknown_host_is_an_error_for_administrators_too(podman, host):
    host.users(root={"admin": True})
    podman.signal(signal.SIGSTOP)
    try:
        began = time.monotonic()
        with pytest.raises(QuotaError, match=f"{podman.socket} timed out"):
            host.ask("root", api_timeout=1)
        assert time.monotonic() - began < 3
    finally:
        podman.signal(signal.SIGCONT)
    assert host.ask("root")["admitted"]


def test_steps_6_and_7_the_host_is_shared_and_overbooked(podman, host, launch):
    host.users(alice={"admin": True}, bob={"admin": True})
    host.settings(cpu_overbooking_factor=1)
    real = json.loads(podman("info", "--format=json"))["host"]
    cpus, mib = real["cpus"], real["memTotal"] // 1024**2
    assert launch("alice", "big", cpus=cpus, memory_mib=mib)["admitted"]
    assert broken(host.ask("bob", cpus, mib)) == ["host cpus", "host memory"]
    host.settings(cpu_overbooking_factor=2, memory_overbooking_factor=2)
    assert broken(host.ask("bob", cpus, mib)) == []
    assert broken(host.ask("bob", cpus + 0.001, mib + 2)) == ["host cpus", "host memory"]


def test_a_workspace_without_limits_is_charged_the_whole_host(podman, host):
    host.users(bob={"admin": True})
    podman.run("greedy", owned_by("alice"))
    assert broken(host.ask("bob")) == ["host memory"]
    assert {("unbounded_guest", "warning", "alice"), ("no_record", "warning", "alice")} <= set(codes(host.info()))


def test_a_workspace_is_refused_exactly_where_its_limits_would_be_dropped(podman, host):
    podman.run("probe", {}, "--cpus=1", "--memory=64m", verb="create")
    dropped = "0" in podman("inspect", "--format={{.HostConfig.NanoCpus}} {{.HostConfig.Memory}}", "probe").split()
    host.users(alice={"cpus": 1})
    host.settings(allow_unenforced_limits=False)
    assert broken(host.ask("alice")) == ["enforcement"] * dropped


@pytest.mark.parametrize("users", [1, 5])
def test_twenty_at_once_fill_the_room_and_no_more(podman, host, launch, users):
    cpus = host.info()["host"]["cpus"]
    host.settings(cpu_overbooking_factor=1.5)  # room for 6
    host.users(**{f"user{index}": {"running_workspaces": 4} for index in range(users)})
    verdicts = at_once(20, lambda index: launch(f"user{index % users}", f"work-{index}", cpus=cpus / 4))
    admitted = sum(verdict["admitted"] for verdict in verdicts)
    assert admitted == len(podman("ps", "--quiet").split()) == (4 if users == 1 else 6)
    assert not any(user["over_quota"] for user in host.info()["users"].values())


def gate(user, result, **arguments):
    admit = {"platform": "podman", "user": user, "task": {"containers.podman.podman_container": arguments}}
    return {"userquota.core.quota_admit": admit, "register": result, "ignore_errors": True}


def expect(*conditions):
    return {"ansible.builtin.assert": {"that": list(conditions)}}


@pytest.fixture
def provision(podman, host, tmp_path):
    """Provision as the account, with its default socket and state file. Returns a way to run tasks there."""

    def provision(variables):
        connection = {
            "ansible_connection": "local",
            "ansible_pipelining": True,
            "ansible_python_interpreter": str(podman.folder / "python"),
            "ansible_remote_tmp": str(podman.folder / "home/tmp"),
        }
        variables["cows_quotas_host_settings"]["allow_unenforced_limits"] = True
        inventory = tmp_path / "inventory.json"
        inventory.write_text(json.dumps({"workspace_hosts": {"hosts": {"ws1": connection | variables}}}))

        def play(playbook, *arguments):
            if isinstance(playbook, list):
                plays, playbook = [{"hosts": "ws1", "gather_facts": False, "tasks": playbook}], tmp_path / "play.yml"
                playbook.write_text(json.dumps(plays))
            done = run_playbook(playbook, "-i", inventory, *arguments, folder=tmp_path)
            assert done.returncode == 0, done.stdout

        play("userquota.core.provision_workspaces", "--diff")
        return play

    yield provision
    shutil.rmtree(podman.folder / "home/.local/state")


def test_the_manual(podman, provision, tmp_path):
    variables, gated, by_hand = manual()
    play = provision(variables)
    play([*gated, expect("room.msg == 'alice: 4 more CPUs do not fit: 0.5 of 4 are in use'"), *by_hand])
    assert sorted(podman("ps", "--filter=label=cows.owner=alice", "--format={{.Names}}").split()) == [
        "alice-build",
        "alice-dev",
    ]
    play("userquota.core.report", "-e", json.dumps({"quota_report_dir": str(tmp_path / "report")}))
    assert "alice-dev" in next((tmp_path / "report").rglob("*.html")).read_text()


def test_a_workspaces_life_through_the_gate(podman, provision):
    mounts = podman.directory("gated")
    users = {"alice": {"cpus": 1, "storage_gib": 1}, "bob": {"cpus": 1}}
    play = provision({"cows_quotas_users": users, "cows_quotas_host_settings": {"mount_root": str(mounts)}})

    # A file that only a subordinate user can read: plain du would miss it.
    script = "cd /home; mkdir -m 700 own; dd if=/dev/urandom of=own/file bs=1M count=4; chown -R 7:7 own; sleep 3600"
    command = ["/busybox", "sh", "-c", script]
    shape = {"image": IMAGE, "memory": "64m", "command": command, "stop_timeout": 0, "volumes": [f"{mounts}:/home"]}
    tasks = [
        gate("alice", "made", name="web", cpus="0.5", **shape),
        gate("alice", "again", name="web", cpus="0.5", **shape),
        gate("alice", "denied", name="more", cpus="1", **shape),
        gate("bob", "foreign", name="web", cpus="1", **shape),
        gate("alice", "grown", name="web", cpus="1", **shape),
        gate("alice", "stopped", name="web", state="stopped"),
        gate("alice", "started", name="web"),
        {"userquota.core.quota_info": {"platform": "podman"}, "register": "report"},
        expect(
            "made is changed and made is succeeded",
            "made.container.Config.Labels['cows.owner'] == 'alice'",
            "again is succeeded and again is not changed",
            "denied is failed and denied.msg == 'alice: 1 more CPU does not fit: 0.5 of 1 are in use'",
            "foreign is failed and 'belongs to alice' in foreign.msg",
            "grown is changed and grown.growth.cpus == 0.5",
            "stopped is changed and not stopped.container.State.Running",
            "started.growth.cpus == 1 and started.container.State.Running",
            "report.users.alice.usage.cpus == 1",
            "(report.users.alice.usage.storage_gib * 1024) | round == 4",
            "report.audit_events | map(attribute='actor') | unique == ['userquota-test']",
        ),
    ]
    play(tasks)
    assert podman("ps", "--all", "--format={{.Names}}") == "web"


def test_a_pod_starts_no_other_workspace(podman, host, launch):
    host.users(alice={"cpus": 1})
    podman("pod", "create", "--infra=false", "shared")
    launch("alice", "db", "--pod=shared", verb="create")
    launch("alice", "web", "--pod=shared")
    assert podman("ps", "--format={{.Names}}") == "web"


def test_a_task_for_another_podman_is_refused(host):
    host.users(alice={"cpus": 1})
    with rootless() as other, pytest.raises(QuotaError, match="Run the task as the account that owns the socket"):
        host.task("alice", name="web", image=IMAGE, cpus=1, memory="64m", executable=str(other.folder / "podman"))
