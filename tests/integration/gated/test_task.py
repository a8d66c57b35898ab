"""A gated task behaves as the same task does without the gate, through the real Ansible."""

import json

import pytest
import yaml

from ansible_collections.userquota.core.plugins.modules import quota_admit_job
from tests.pvesim import Fault
from tests.support.community_proxmox import COLLECTIONS, using
from tests.support.harness import SECRET, run_playbook
from tests.support.in_process import gated

KVM = "community.proxmox.proxmox_kvm"
QUOTA = {"cores": 8, "memory-mib": 8192, "instances": 8, "disk-gib": {"tank": 100}}
STATE = {
    "guests": [
        {"vmid": 200, "pool": "uq-alice", "config": {"name": "web"}},
        {"vmid": 300, "pool": "uq-bob"},
        {"vmid": 900, "config": {"name": "golden", "template": 1}},
    ],
    "volumes": {"local:vztmpl/debian.tar.zst": 2**20},
}
# `async` fails on an interpreter with a space in its path.
ASYNC = {"async": 120, "vars": {"ansible_python_interpreter": "python3"}}


@pytest.fixture
def pve(start_pve):
    pve = start_pve(STATE)
    assert not pve.module("pve_user_quota", user="alice@ldap", quota=QUOTA)["failed"]
    return pve


def gate(name, arguments, module=KVM, options=None, **keywords):
    admit = {"user": "alice@ldap", "task": {module: arguments}, **(options or {})}
    return {"name": name, "userquota.core.quota_admit": admit, "register": name, "ignore_errors": True, **keywords}


def vm(vmid, **more):
    return {"node": "node1", "vmid": vmid, **more}


def play(pve, tasks, *flags, env):
    """The registered results, and Ansible's output."""
    names = ", ".join(f"'{task['register']}': {task['register']}" for task in tasks)
    save = {"copy": {"content": f"{{{{ {{{names}}} | to_json }}}}", "dest": "results.json"}, "no_log": True}
    run = run_playbook([*tasks, save], *flags, folder=pve.folder, env=env)
    assert run.returncode == 0, run.stdout
    return json.loads((pve.folder / "results.json").read_text()), run.stdout


def guests(pve):
    return {guest["vmid"]: guest.get("pool") for guest in pve.cluster.call("GET", "/cluster/resources", type="vm")}


def holds(pve):
    return [pool["poolid"] for pool in pve.cluster.call("GET", "/pools") if pool["poolid"].startswith("uq/holds/")]


@pytest.mark.parametrize("version", COLLECTIONS)
def test_connection_options_reach_both_modules_and_secrets_stay_hidden(pve, version):
    container = {"hostname": "ct", "ostemplate": "local:vztmpl/debian.tar.zst", "cores": 1, "disk": "tank:1"}
    untrusted = {name: value for name, value in pve.connection.items() if name != "ca_path"}
    current = {"vmid": 200, "state": "current"}
    hidden = {"cipassword": "guest-secret"}
    results, output = play(
        pve,
        [
            gate("outside", vm(101, **hidden), options={**pve.connection, "api_timeout": 20}),
            gate(
                "inside", vm(102, **container, password="guest-secret", **pve.connection), "community.proxmox.proxmox"
            ),
            gate("defaults", current, module_defaults={"group/userquota.core.proxmox": pve.connection}),
            gate("unchecked", current, options={**untrusted, "validate_certs": "no"}),
            gate("denied", vm(103, cores=64, **hidden, **pve.connection)),
            gate("misspelt", vm(103, cipasword="guest-secret", **pve.connection)),
            gate("clash", vm(103, api_token_secret="guest-secret"), options=pve.connection),
        ],
        "-vvv",
        env=using(version),
    )
    assert [name for name, result in results.items() if result["failed"]] == ["denied", "misspelt", "clash"], output
    assert "disagree on api_token_secret" in results["clash"]["msg"]
    assert guests(pve).keys() == {101, 102, 200, 300, 900}
    assert SECRET not in output
    assert "guest-secret" not in output


def test_loops_delegation_and_check_mode(pve):
    nic = {"vmid": 200, "interface": "net0", "bridge": "vmbr0"}
    results, output = play(
        pve,
        [
            gate("looped", vm("{{ item }}", cores=4, memory="{{ omit }}"), loop=[101, 102], delegate_to="127.0.0.1"),
            gate("dry", vm(106), check_mode=True),
            gate("dry_nic", nic, "community.proxmox.proxmox_nic", check_mode=True),
            gate("status", "name=web state=current", until="status.status == 'stopped'", retries=1),
            gate("plain", {}, options={"task": None, "resources": {}}, poll=1, **ASYNC),
        ],
        env=pve.environment | using("1.x"),
    )
    first, second = results["looped"]["results"]
    assert (first["changed"], first["vmid"], first["admitted"], first["hold"]) == (True, 101, True, None), output
    assert first["msg"] == first["result"]["msg"] == "VM None with vmid 101 deployed"
    assert (second["failed"], second["msg"]) == (True, "alice@ldap: 4 more cores do not fit: 5 of 8 are in use")
    for name, expected in {
        "dry": (True, True, False),
        "dry_nic": (True, True, True),
        "status": (True, False, True),
        "plain": (True, False, False),
    }.items():
        result = results[name]
        assert not result["failed"], result
        assert (result["admitted"], result["changed"], "result" in result) == expected, name
    assert guests(pve) == {101: "uq-alice", 200: "uq-alice", 300: "uq-bob", 900: None}
    assert "net0" not in pve.cluster.call("GET", "/nodes/node1/qemu/200/config")
    assert holds(pve) == []


def test_ansible_resolves_the_module_and_its_defaults_apply(pve):
    login = {name: value for name, value in pve.connection.items() if not name.startswith("api_token")}
    group = {"group/community.proxmox.proxmox": "{{ login }}"}
    sizes = {"community.general.proxmox_kvm": {"cores": "{{ 2 + 2 }}", "sockets": "{{ omit }}", "node": "node1"}}
    nic = {"vmid": 200, "interface": "net0", "bridge": "vmbr0"}
    others = {
        "proxmox": {"vmid": 999, "state": "absent"},
        "community.general.proxmox": {"vmid": 999, "state": "absent"},
        "community.general.proxmox_disk": {"vmid": 200, "disk": "scsi0", "state": "absent"},
        "community.general.proxmox_nic": nic,
        "community.general.proxmox_snap": {"vmid": 200},
        "community.general.proxmox_backup": {"mode": "include", "vmids": [999], "storage": "local"},
    }
    spellings = [{module: arguments} for module, arguments in others.items()]
    alice = {"user": "alice@ldap", "state": "checked"}
    with_login = {"vars": {"login": pve.connection}, "module_defaults": group | sizes}
    results, output = play(
        pve,
        [
            gate("short", {"vmid": 101}, "proxmox_kvm", **with_login),
            gate("overridden", {"vmid": 102, "cores": 2}, "community.general.proxmox_kvm", alice, **with_login),
            gate("searched", nic, "proxmox_nic", alice, collections=["community.proxmox"], **with_login),
            gate("spellings", {}, options={**alice, "task": None, "tasks": spellings}, **with_login),
            gate("unsearched", nic, "proxmox_nic", alice),
            gate("password", {"vmid": 200, "state": "current", "api_password": SECRET, **login}),
            gate("workspace", {"name": "box", "image": "x"}, "podman_container", collections=["containers.podman"]),
        ],
        env=using("2.x") | {"PROXMOX_TOKEN_ID": "of-another-user", "PROXMOX_TOKEN_SECRET": "wrong"},
    )
    assert [name for name, result in results.items() if result["failed"]] == ["unsearched", "workspace"], output
    assert [results[name]["growth"]["cores"] for name in ("short", "overridden")] == [4, 2]
    assert pve.cluster.call("GET", "/nodes/node1/qemu/101/config")["cores"] == 4
    assert "Use its full name" in results["unsearched"]["msg"]
    assert "needs a CPU limit" in results["workspace"]["msg"]


def test_arguments_are_templated_in_the_order_of_a_bare_task(pve):
    free_form = "vmid=101 description={{ text }} net={{ nics }} sockets={{ unset | default(omit) }} cores=1"
    variables = {"text": "it's cores=8", "nics": {"net0": "virtio,bridge=vmbr0"}, "whole": "vmid=103 name=a"}
    keywords = {"vars": variables, "module_defaults": {KVM: {"node": "node1", "sockets": 2}}}
    listed = [{KVM: {"vmid": 102, "sockets": "{{ omit }}"}}, {KVM: "{{ whole if 1 == 1 else '' }}"}]
    results, output = play(
        pve,
        [
            gate("text", free_form, **keywords),
            gate("listed", {}, options={"task": None, "tasks": listed, "state": "checked"}, **keywords),
        ],
        env=pve.environment | using("2.x"),
    )
    assert [result.get("growth", {}).get("cores") for result in results.values()] == [1, 3], output
    config = pve.cluster.call("GET", "/nodes/node1/qemu/101/config")
    assert (config["description"], "net0" in config, "sockets" in config) == ("it's cores=8", True, False)


def test_an_async_task_releases_its_hold_whether_or_not_it_is_polled(pve):
    (example,) = yaml.safe_load(quota_admit_job.EXAMPLES)
    listed = [{KVM: vm(150, cipassword="guest-secret")}, {KVM: vm(150, update=True, cores=2)}]
    wait = {"async_status": {"jid": "{{ unpolled.ansible_job_id }}"}, "until": "waited.finished", "retries": 120}
    results, output = play(
        pve,
        [
            gate("unpolled", {}, options={"task": None, "tasks": listed}, poll=0, **ASYNC),
            {**example, "register": "polled", "poll": 3, **ASYNC},
            gate("lenient", vm(104, cores=64), options={"fail_on_denial": False}, poll=1, **ASYNC),
            gate("denied", vm(104, cores=64), poll=0, **ASYNC),
            gate("failing", vm(105, bios="none"), poll=2, **ASYNC),
            {**wait, "register": "waited", "delay": 1},
        ],
        "-vvv",
        env=pve.environment | using("1.x") | {"ANSIBLE_ASYNC_DIR": str(pve.folder / "jobs")},
    )
    assert [name for name, result in results.items() if result["failed"]] == ["denied", "failing"], output
    assert (results["unpolled"]["vmids"], bool(results["unpolled"]["hold"])) == ([150, 150], True)
    for result in (results["waited"], results["polled"]):
        assert (result["changed"], result["admitted"], result["hold"]) == (True, True, None)
    assert guests(pve)[results["polled"]["vmid"]] == "uq-alice"
    assert [(item["vmid"], item["changed"]) for item in results["waited"]["results"]] == [(150, True)] * 2
    assert (results["lenient"]["admitted"], results["lenient"]["changed"]) == (False, False)
    assert "value of bios must be one of" in results["failing"]["msg"]
    assert holds(pve) == []
    assert SECRET not in output
    assert "guest-secret" not in output


def test_a_task_that_is_only_checked_or_is_refused_does_not_run(pve):
    lenient = gated(pve, task={KVM: vm(104, cores=64)}, fail_on_denial=False)
    asked = gated(pve, task={KVM: vm(105)}, state="checked")
    for result, admitted in [(lenient, False), (asked, True)]:
        assert not result["failed"], result
        assert (result["admitted"], result["changed"], "result" in result) == (admitted, False, False)
    assert "must use uq-alice" in gated(pve, task={KVM: vm(107, pool="uq-bob")})["msg"]
    assert "outside pool uq-alice" in gated(pve, task={KVM: {"vmid": 300, "state": "absent"}})["msg"]
    assert (guests(pve).keys(), holds(pve)) == ({200, 300, 900}, [])


def test_a_failed_task_keeps_its_hold_only_while_proxmox_may_still_act(pve):
    pve.server.faults += [
        Fault(kind, method="POST", path="^/nodes/node1/qemu$") for kind in ("500", "596-lost", "drop")
    ]
    results = refused, *unanswered = [gated(pve, task={KVM: vm(vmid)}) for vmid in (101, 102, 103)]
    assert all(result["failed"] and result["msg"].startswith("creation of qemu VM") for result in results)
    assert refused["hold"] is None
    assert sorted(holds(pve)) == sorted(f"uq/holds/{result['hold']}" for result in unanswered)
    assert ["is kept" in str(result.get("warnings")) for result in results] == [False, True, True]


def test_a_hold_outlasts_a_module_that_gave_up_waiting_and_blocks_no_retry(start_pve):
    pve = start_pve(STATE, task_seconds=600)
    pve.module("pve_user_quota", user="alice@ldap", quota=QUOTA)
    slow, retry = (gated(pve, "1.x", task={KVM: vm(101, cores=7, timeout=1)}) for _run in range(2))
    assert "Reached timeout" in slow["msg"]
    assert (retry["failed"], retry["changed"]) == (False, False), retry
    assert f"uq/holds/{slow['hold']}" in holds(pve)
    assert not pve.module("quota_admit", user="alice@ldap", resources={"cores": 1})["admitted"]
