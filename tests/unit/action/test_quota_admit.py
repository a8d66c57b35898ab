"""The order of the action's runs, and what it makes of their results. The modules themselves are stood in for."""

import os
from types import SimpleNamespace
from unittest import mock

import pytest
from ansible.errors import AnsibleConnectionFailure

from tests.support.in_process import action_for

ADMIT = "userquota.core.quota_admit"
KVM = "community.proxmox.proxmox_kvm"
PODMAN = "containers.podman.podman_container"
VM = {"node": "node1", "name": "web"}
HELD = {"admitted": True, "changed": True, "pool": "uq-alice", "vmid": 100, "hold": "h1", "msg": "admitted"}
RELEASED = {"changed": True, "hold": None}


@pytest.fixture(autouse=True)
def _no_ambient_options(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PROXMOX_")]:
        monkeypatch.delenv(name)


def act(options, *results, installed=True, transport="local", environment=()):
    """The action's result, and the runs that it made."""
    options = {"user": "alice@ldap", "task": {KVM: VM}, **options}
    runs, next_result = [], mock.Mock(side_effect=results)

    def execute(module, arguments, variables):
        runs.append(SimpleNamespace(module=module, arguments=arguments, environment=variables))
        return next_result()

    def resolve(name):
        return name if installed and "." in name else None

    action = action_for(options, execute, resolve=resolve, transport=transport, environment=environment)
    return action.run(task_vars={}), runs


def test_without_a_task_the_module_runs_once_with_the_same_options():
    result, (run,) = act({"task": None, "resources": {"cores": 1}}, HELD)
    assert (result, run.arguments) == (HELD, {"user": "alice@ldap", "resources": {"cores": 1}})


def test_a_task_runs_between_its_admission_and_its_release():
    own = {"changed": False, "msg": "exists", "warnings": ["second"]}
    result, runs = act(
        {"audit_log": "log", "api_host": "pve"},
        HELD | {"warnings": ["first"], "invocation": "ours"},
        own | {"invocation": "theirs"},
        RELEASED | {"warnings": ["third"]},
    )
    assert [run.module for run in runs] == [ADMIT, KVM, ADMIT]
    assert runs[1].arguments == {**VM, "vmid": 100, "pool": "uq-alice", "api_host": "pve", "validate_certs": True}
    assert runs[2].arguments == {
        "user": "alice@ldap",
        "audit_log": "log",
        "api_host": "pve",
        "state": "released",
        "hold": "h1",
    }
    notices = {"warnings": ["first", "second", "third"], "invocation": "theirs"}
    assert result == {**HELD, "hold": None, **own, **notices, "result": own}


def test_without_a_hold_there_is_no_release():
    result, runs = act({}, HELD | {"hold": None}, {})
    assert ([run.module for run in runs], result["changed"]) == ([ADMIT, KVM], False)


@pytest.mark.parametrize(
    ("failure", "outcome"),
    [
        ({"msg": "failed with exception=500 Internal Server Error: no space left"}, None),
        ({"msg": "VM with vmid 596 does not exist in cluster"}, None),
        ({"msg": "Unable to update vm web with vmid 595: 400 Bad Request"}, None),
        ({"msg": "Unsupported parameters: allow_ksm. Supported parameters include: template, timeout, usb."}, None),
        ({"msg": "creation of qemu VM connection-broker with vmid 100 failed with exception=400 Bad Request"}, None),
        ({"msg": "failed with exception=('Connection aborted.', RemoteDisconnected('closed'))"}, "unknown"),
        ({"msg": "failed with exception=596 Errors during TLS negotiation"}, "unknown"),
        ({"msg": "failed with exception=502 Bad Gateway: "}, "unknown"),
        ({"msg": "HTTPSConnectionPool(host='pve', port=8006): Read timed out."}, "unknown"),
        ({"msg": "Reached timeout while waiting for creating VM."}, "unknown"),
        ({"msg": "Unable to retrieve API task ID from node node1: 500"}, "unknown"),
        ({"msg": "MODULE FAILURE", "module_stderr": "Killed"}, "unknown"),
        (AnsibleConnectionFailure("the host went away"), "unknown"),
    ],
)
def test_the_release_says_whether_proxmox_may_still_act(failure, outcome):
    failure = failure | {"failed": True} if isinstance(failure, dict) else failure
    result, runs = act({}, HELD, failure, RELEASED)
    assert (result["failed"], runs[2].arguments.get("outcome")) == (True, outcome)


def test_a_failed_release_fails_the_task_and_hides_nothing():
    stray = {"failed": True, "msg": "guest 100 exists in no pool"}
    result, _runs = act({}, HELD, {"changed": True}, stray)
    assert (result["failed"], result["changed"], result["hold"]) == (True, True, "h1")
    assert result["msg"] == "The task ran. The release of its hold failed: guest 100 exists in no pool"
    result, _runs = act({}, HELD, {"failed": True, "msg": "no space"}, stray)
    assert result["msg"].startswith("The task failed: no space. The release")


def test_options_that_1x_refuses_reach_the_module_through_its_environment():
    task = {KVM: {**VM, "api_port": "8006", "api_timeout": 9}}
    _result, runs = act({"task": task, "api_port": 8006, "ca_path": "/ca.pem"}, HELD, {}, RELEASED)
    assert [run.environment for run in runs] == [
        {},
        {"PROXMOX_CA_PATH": "/ca.pem", "REQUESTS_CA_BUNDLE": "/ca.pem", "PROXMOX_API_TIMEOUT": "9"},
        {},
    ]
    assert runs[1].arguments.keys().isdisjoint({"ca_path", "api_timeout"})
    assert runs[0].arguments["api_timeout"] == runs[2].arguments["api_timeout"] == 9


@pytest.mark.parametrize(
    ("transport", "declared", "checked"),
    [("local", {}, False), ("ssh", {}, True), ("ssh", {"PROXMOX_VALIDATE_CERTS": "no"}, False)],
)
def test_certificates_are_checked_unless_the_modules_environment_says_no(monkeypatch, transport, declared, checked):
    monkeypatch.setenv("PROXMOX_VALIDATE_CERTS", "false")
    _result, runs = act({}, HELD, {}, RELEASED, transport=transport, environment=declared)
    assert runs[1].arguments["validate_certs"] is checked


def test_the_stricter_check_and_the_longer_time_out_serve_both():
    task = {KVM: {**VM, "validate_certs": False, "api_timeout": 60}}
    _result, runs = act({"task": task, "validate_certs": True, "api_timeout": 9}, HELD, {}, RELEASED)
    assert ([run.arguments["validate_certs"] for run in runs], runs[0].arguments["api_timeout"]) == ([True] * 3, 60)


def test_a_workspace_is_released_with_the_tasks_own_options():
    options = {"platform": "podman", "state_path": "/state.db"}
    task = {PODMAN: {"name": "box", "image": "busybox", "cpus": 1, "memory": "1g"}}
    _result, runs = act({**options, "task": task}, HELD, {"failed": True, "msg": "timed out"}, RELEASED)
    assert runs[1].arguments["label"]["cows.owner"] == "alice@ldap"
    assert "validate_certs" not in runs[1].arguments
    assert runs[2].arguments == {"user": "alice@ldap", **options, "state": "released", "hold": "h1"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"task": {"ansible.builtin.uri": VM}}, f"It takes {KVM}"),
        ({"task": {"proxmox_kvm": VM}}, f"finds no module proxmox_kvm. Use its full name, {KVM}"),
        ({"task": {"my.own.proxmox_kvm": VM}}, "is my.own.proxmox_kvm here, which the gate cannot price"),
        ({"tasks": []}, "together with `tasks`"),
        ({"task": None, "tasks": {KVM: VM}}, "takes a list"),
        ({"task": None, "tasks": [{KVM: VM}, {KVM: {**VM, "core": 1}}]}, "Task 2 of `tasks`: community"),
        ({"task": None, "tasks": [{KVM: VM}, {PODMAN: {}}]}, "with `platform: proxmox`"),
        ({"task": None, "tasks": [{KVM: {**VM, "api_host": host}} for host in "ab"]}, "disagree on api_host"),
        ({"task": {KVM: VM, "register": "web"}}, "takes one module"),
        ({"task": [{KVM: VM}]}, "takes one module"),
        ({"task": {KVM: None}}, "check its indentation"),
        ({"task": {KVM: "node=node1 hush"}}, "does not know _raw_params"),
        ({"task": {KVM: {**VM, "api_otp": "hush"}}}, "use an API token"),
        ({"task": {KVM: {**VM, "api_host": "b"}}, "api_host": "a"}, "disagree on api_host"),
        ({"api_port": "https"}, "api_port"),
        ({"platform": "podman"}, "cannot price"),
        ({"platform": "xen"}, "platform must be proxmox or podman"),
        ({"resources": {"cores": 1}}, "together with `resources`"),
        ({"state": "released"}, "releases its own hold"),
        ({"user": None}, "needs `user`"),
    ],
)
def test_a_task_that_cannot_be_gated_runs_nothing(options, words):
    result, runs = act(options)
    assert (result["failed"], runs) == (True, [])
    assert words in result["msg"]
    assert "hush" not in result["msg"]


def test_nothing_is_held_for_a_module_that_is_not_installed():
    result, runs = act({}, installed=False)
    assert runs == []
    assert "ansible-galaxy collection install community.proxmox" in result["msg"]


PASSWORD, TOKEN = {"api_password": "word"}, {"api_token_id": "id", "api_token_secret": "secret"}


@pytest.mark.parametrize(
    ("given", "inherited", "used"),
    [
        (PASSWORD, TOKEN, PASSWORD),
        (TOKEN, PASSWORD, TOKEN),
        (PASSWORD | TOKEN, {}, PASSWORD),
        ({}, PASSWORD | TOKEN, PASSWORD),
    ],
)
def test_the_admission_the_module_and_the_release_use_one_credential(given, inherited, used):
    environment = {f"PROXMOX_{name.removeprefix('api_').upper()}": value for name, value in inherited.items()}
    _result, runs = act({"task": {KVM: VM | given}}, HELD, {}, RELEASED, environment=environment)
    seen = [inherited | run.arguments for run in runs]
    assert [{name: each[name] for name in PASSWORD | TOKEN if each.get(name)} for each in seen] == [used] * 3


def listed(*results, **options):
    tasks = [{"name": f"Make {name}", KVM: {"name": name}, "args": {"node": "node1"}} for name in "abc"]
    resolved = [{"vmid": vmid} for vmid in (100, 101, 102)]
    return act({"task": None, "tasks": tasks, **options}, HELD | {"resolved": resolved}, *results)


def test_a_list_has_one_admission_and_one_release():
    result, runs = listed({}, {"changed": True, "invocation": "theirs"}, {}, RELEASED)
    assert [(run.module, run.arguments.get("vmid")) for run in runs] == [
        (ADMIT, None),
        *[(KVM, vmid) for vmid in (100, 101, 102)],
        (ADMIT, None),
    ]
    assert runs[0].arguments["hold_seconds"] == 1500
    assert result["results"] == [{"changed": vmid == 101, "failed": False, "vmid": vmid} for vmid in (100, 101, 102)]
    assert (result["changed"], result["hold"], result.keys() & {"failed", "resolved"}) == (True, None, set())


def test_a_list_stops_at_its_first_failure():
    result, runs = listed({"changed": True}, {"failed": True, "msg": "Read timed out"}, RELEASED)
    assert result["msg"] == "Task 2 of 3 (Make b) failed, and nothing was undone: Read timed out"
    assert (result["failed"], result["changed"], len(result["results"])) == (True, True, 2)
    assert runs[-1].arguments["outcome"] == "unknown"


def test_a_list_does_not_go_on_once_its_hold_has_expired():
    result, runs = listed({}, RELEASED, hold_seconds=-1)
    assert [run.module for run in runs] == [ADMIT, KVM, ADMIT]
    assert "Raise hold_seconds" in result["msg"]
