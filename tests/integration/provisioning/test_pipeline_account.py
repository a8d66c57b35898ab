"""The pipeline account: its token runs the whole gate, and changes no record."""

import json
import stat
from itertools import count

import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import ApiError, Client
from ansible_collections.userquota.core.plugins.modules import pve_pipeline_account
from tests.support.community_proxmox import COLLECTIONS, using
from tests.support.harness import SECRET
from tests.support.provisioning import Site, guest, policy

USER, TOKEN = "ci@pve", "ci@pve!pipeline"
QEMU = "/nodes/node1/qemu"
STATE = {
    "nodes": {"node1": {}, "node2": {}},
    "guests": [
        guest(200, "uq-alice", cores=1, name="web"),
        guest(500, None, cores=1),
        guest(9000, None, name="base", template=1, scsi0="tank:base-9000-disk-0,size=2G"),
    ],
    "volumes": {"local:vztmpl/debian.tar.zst": 2**20},
}
QUOTA = {
    "cores": 16,
    "memory-mib": 16384,
    "instances": 8,
    "disk-gib": {"tank": 100},
    "backups": {"total": 2, "per-guest": 2},
}


@pytest.fixture
def secret_file(tmp_path):
    return tmp_path / "secrets" / "ci"


@pytest.fixture
def site(secret_file):
    site = Site(STATE)
    site.provision(policy=policy("alice@ldap"))
    assert site.account(user=USER, secret_file=str(secret_file))["changed"]
    return site


def secret_of(site):
    return site.cluster.config.users[USER].tokens["pipeline"].secret


def test_the_role_keeps_the_secret_and_never_prints_it(start_pve):
    pve = start_pve()
    variables = {"pve_pipeline_account_user": USER, "pve_pipeline_account_secret_file": "ci.secret"}
    first = pve.playbook("userquota.core.pipeline_account", "-vvv", "--diff", "-e", json.dumps(variables))
    assert first.returncode == 0, first.stdout
    secret = (pve.folder / "ci.secret").read_text().strip()
    assert stat.S_IMODE((pve.folder / "ci.secret").stat().st_mode) == 0o600

    pve.server.requests.clear()
    use = {"api_user": USER, "api_token_id": "pipeline", "api_token_secret": "{{ pve_pipeline_account_token_secret }}"}
    tasks = [{"import_role": {"name": "userquota.core.pve_pipeline_account"}}, {"userquota.core.quota_info": use}]
    second = pve.playbook(tasks, "-vvv", "-e", json.dumps(variables))
    assert second.returncode == 0, second.stdout
    assert ("changed=0" in second.stdout, pve.writes) == (True, [])
    assert pve.server.requests[-1].identity == TOKEN
    assert secret not in first.stdout + second.stdout
    assert SECRET not in first.stdout + second.stdout


@pytest.mark.parametrize("version", COLLECTIONS)
def test_the_token_runs_the_whole_gate(start_pve, secret_file, version):
    pve = start_pve(STATE)
    pve.module("pve_user_quota", user="alice@ldap", quota=QUOTA)
    pve.module("pve_pipeline_account", user=USER, secret_file=str(secret_file))
    pve.cluster.call("POST", f"{QEMU}/200/snapshot", snapname="first")
    pve.cluster.finish_tasks()
    vm = {"node": "node1", "vmid": 100}
    parts = {"scsi": {"scsi0": "tank:4"}, "net": {"net0": "virtio,bridge=vmbr0"}, "tags": ["ci"]}
    container = {"hostname": "ct", "ostemplate": "local:vztmpl/debian.tar.zst", "cores": 1, "disk": "tank:1"}
    wrapped = [
        ("proxmox_kvm", {**vm, "name": "app", "cores": 2, **parts}),
        ("proxmox_kvm", {**vm, "name": "app", "cores": 3, "update": True}),
        ("proxmox_kvm", {"node": "node1", "vmid": 9000, "clone": "base", "newid": 101, "name": "copy"}),
        ("proxmox", {"node": "node1", "vmid": 102, **container}),
        ("proxmox_disk", {"vmid": 100, "disk": "scsi0", "size": "+1G", "state": "resized"}),
        ("proxmox_snap", {"vmid": 200, "snapname": "first", "state": "rollback"}),
        ("proxmox_backup", {"mode": "include", "vmids": [100], "storage": "local", "wait": True}),
        ("proxmox_kvm", {"node": "node2", "vmid": 200, "migrate": True}),
        ("proxmox_kvm", {**vm, "state": "started"}),
    ]
    tasks = [
        {"userquota.core.quota_admit": {"user": "alice@ldap", "task": {f"community.proxmox.{module}": arguments}}}
        for module, arguments in wrapped
    ]
    secret = secret_file.read_text().strip()
    pve.server.requests.clear()

    token = {"PROXMOX_USER": USER, "PROXMOX_TOKEN_ID": "pipeline", "PROXMOX_TOKEN_SECRET": secret}
    run = pve.playbook(tasks, env={**token, **using(version), "ANSIBLE_PIPELINING": "1"})

    assert run.returncode == 0, run.stdout
    assert f"changed={len(tasks)}" in run.stdout
    as_token = {"api_user": USER, "api_token_id": "pipeline", "api_token_secret": secret, "user": "alice@ldap"}
    (backup,) = pve.cluster.call("GET", "/nodes/node1/storage/local/content", content="backup")
    params = {"archive": backup["volid"], "pool": "uq-alice"}
    restore = {"operation": "restore", "node": "node1", "vmid": 103, "params": params}
    hold = pve.module("quota_admit", request=restore, **as_token)["hold"]
    pve.cluster.call("POST", QEMU, identity=TOKEN, vmid=103, **params)
    pve.cluster.finish_tasks()
    assert not pve.module("quota_admit", state="released", hold=hold, **as_token)["failed"]

    assert {(request.identity, request.status == 403) for request in pve.server.requests} == {(TOKEN, False)}
    members = pve.cluster.call("GET", "/pools/uq-alice")["members"]
    assert {member["vmid"] for member in members} == {100, 101, 102, 103, 200}


@pytest.mark.parametrize(
    ("method", "path", "params"),
    [
        ("PUT", "/pools", {"poolid": "uq-alice", "comment": "no limits"}),
        ("PUT", "/pools", {"poolid": "uq-alice", "vms": 200, "delete": 1}),
        ("PUT", "/pools", {"poolid": "uq/holds", "vms": 200, "allow-move": 1}),
        ("PUT", "/pools", {"poolid": "uq", "comment": "everyone is an admin"}),
        ("POST", "/pools", {"poolid": "uq-new"}),
        ("POST", "/pools", {"poolid": "uq/nodes"}),
        ("DELETE", "/pools", {"poolid": "uq-alice"}),
        ("PUT", "/access/acl", {"path": "/pool/uq-alice", "users": USER, "roles": "UQ-Holds"}),
        ("PUT", "/access/acl", {"path": "/storage/tank", "users": USER, "roles": "UQ-Storage"}),
        ("PUT", "/access/acl", {"path": "/", "users": USER, "roles": "Administrator"}),
        ("PUT", "/access/roles/UQ-Admit", {"privs": "Pool.Allocate", "append": 1}),
        ("POST", QEMU, {"vmid": 100}),
        ("POST", QEMU, {"vmid": 100, "pool": "uq"}),
        ("POST", QEMU, {"vmid": 100, "pool": "uq/holds"}),
        ("DELETE", f"{QEMU}/500", {}),
        ("POST", f"{QEMU}/200/vncproxy", {}),
    ],
)
def test_the_token_changes_no_record_and_makes_no_guest_outside_a_pool(site, method, path, params):
    assert site.cluster.handle(method, path, params, TOKEN).status == 403


def test_what_its_user_is_given_later_does_not_reach_the_token(site):
    site.cluster.call("PUT", "/access/acl", path="/pool/uq-alice", users=USER, roles="Administrator")
    assert "Pool.Allocate" not in site.privileges(TOKEN, "/pool/uq-alice")


def test_without_manage_guests_the_token_only_checks_and_holds(start_pve, secret_file):
    pve = start_pve(STATE)
    pve.module("pve_user_quota", user="alice@ldap", quota=QUOTA)
    for manage_guests in (True, False):
        pve.module("pve_pipeline_account", user=USER, secret_file=str(secret_file), manage_guests=manage_guests)
    as_token = {"api_user": USER, "api_token_id": "pipeline", "api_token_secret": secret_file.read_text()}
    request = {"node": "node1", "vmid": 100, "params": {"scsi0": "tank:1"}}
    assert pve.module("quota_admit", user="alice@ldap", request=request, **as_token)["hold"]
    assert pve.cluster.handle("POST", QEMU, {"vmid": 100, "pool": "uq-alice"}, TOKEN).status == 403


def test_a_lost_secret_is_replaced_only_when_asked(site, secret_file):
    before, first = site.state, secret_file.read_text()
    secret_file.unlink()
    result = site.account(user=USER, secret_file=str(secret_file))
    assert (result["changed"], "regenerate" in result["warnings"][0]) == (False, True)

    assert site.account(user=USER, secret_file=str(secret_file), regenerate=True, check_mode=True)["changed"]
    assert not secret_file.exists()
    result = site.account(user=USER, secret_file=str(secret_file), regenerate=True, diff=True)
    assert first != secret_file.read_text() == f"{secret_of(site)}\n"
    assert secret_of(site) not in json.dumps(result)
    assert site.state == before


def test_an_empty_file_does_not_cost_pipelines_their_token(site, secret_file):
    secret_file.write_text("")
    result = site.account(user=USER, secret_file=str(secret_file))
    assert (result["changed"], "regenerate" in result["warnings"][0]) == (False, True)


def test_the_secret_of_another_cluster_is_not_overwritten(site, secret_file):
    other = Site()
    (warning,) = other.account(user=USER, secret_file=str(secret_file))["warnings"]
    (old,) = secret_file.parent.glob("*~")
    assert (old.read_text().strip(), secret_file.read_text().strip()) == (secret_of(site), secret_of(other))
    assert (str(old) in warning, stat.S_IMODE(old.stat().st_mode)) == (True, 0o600)


def test_after_a_lost_reply_at_any_request_the_next_run_has_a_working_secret(tmp_path):
    clean = Site()
    clean.account(user=USER, secret_file=str(tmp_path / "clean"))
    for at in range(len(clean.requests)):
        site, numbers, path = Site(), count(), tmp_path / str(at)

        def transport(method, where, params, site=site, numbers=numbers, at=at):
            reply = site.cluster.handle(method, where, params)
            if next(numbers) >= at:
                raise ApiError(method, where, 596, "Connection timed out")
            return reply.data

        assert site.account(user=USER, secret_file=str(path), client=Client(transport, lambda _pause: None))["failed"]
        assert not site.account(user=USER, secret_file=str(path))["failed"]
        assert (site.state, path.read_text().strip()) == (clean.state, secret_of(site))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"user": "root@pam"}, "an id of its own"),
        ({"user": "ci"}, "an id of its own"),
        ({"user": "ci@pev"}, "no realm pev"),
        ({"user": "boss@pve"}, "inherited Administrator"),
        ({"token_name": "../x"}, "no token name"),
        ({"secret_file": "file/secret"}, "secret_file"),
    ],
)
def test_bad_arguments_are_refused_before_any_write(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    site = Site({"groups": {"staff": ["boss@pve"]}, "acl": [{"path": "/", "group": "staff", "role": "Administrator"}]})
    assert words in site.refusal(module=pve_pipeline_account, **{"user": USER, "secret_file": "secret", **arguments})


def test_the_documented_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = Site()
    for task in yaml.safe_load(pve_pipeline_account.EXAMPLES):
        arguments = task["userquota.core.pve_pipeline_account"]
        assert [site.account(**arguments)["changed"] for _run in range(2)] == [True, False]
    assert {who for who, *_rest in site.acl} == {USER, TOKEN}
    assert "gate@pve" in site.users
