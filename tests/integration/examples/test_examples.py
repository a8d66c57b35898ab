"""Each worked example, provisioned as its README says and then held to what it promises."""

import shlex
import shutil

import pytest

from tests.support.examples import run_example
from tests.support.reference import ROOT


@pytest.fixture
def provision(tmp_path):
    """Copy an example, and return a function that runs the last command in its README that has these words."""

    def copy(name, pve, words=""):
        shutil.copytree(ROOT / "examples" / name, tmp_path, dirs_exist_ok=True)
        lines = (tmp_path / "README.md").read_text().splitlines()
        command = [line for line in lines if line.startswith("ansible-playbook ") and words in line][-1]
        (tmp_path / "password").write_text("example")
        arguments = shlex.split(command.replace("--ask-vault-pass", "--vault-password-file=password"))[1:]

        def run(*more):
            result = run_example(pve, *arguments, *more)
            assert result.returncode == 0, result.stdout
            return result.stdout

        return run

    return copy


def admit(pve, user, **arguments):
    """What is violated, as (dimension, scope). What fits is held."""
    result = pve.module("quota_admit", user=user, fail_on_denial=False, **arguments)
    assert not result["failed"], result["msg"]
    return {(violation["dimension"], violation["scope"]) for violation in result["violations"]}


def create(pve, user, vmid, node="node1", **params):
    return admit(pve, user, request={"node": node, "vmid": vmid, "params": params})


def guest(vmid, pool, **config):
    return {"vmid": vmid, "type": "qemu", "node": "node1", "pool": pool, "config": config}


def test_the_version_0_file(start_pve):
    pve = start_pve()
    result = pve.module("pve_user_quota", policy_file=str(ROOT / "examples" / "quotas.yaml"))
    assert result["pools"] == {"alice@ldap": "uq-alice", "bob@ldap": "uq-bob"}
    assert create(pve, "alice@ldap", 100, cores=9) == {("cores", "node:node1")}
    assert create(pve, "alice@ldap", 100, cores=8, scsi0="tank:200") == set()


def test_teaching_lab(start_pve, provision, tmp_path):
    guests = [guest(9000, None, template=1), guest(100, "uq-physics-101.s1003", cores=6)]
    pve = start_pve({"guests": guests, "groups": {"physics-tutors-ldap": []}})
    run = provision("teaching-lab", pve, "physics-101.yaml")
    run()
    assert '"tank/users/uq-physics-101.s1001"' in (tmp_path / "zfs.json").read_text()

    def student(name, vmid, **params):
        request = {"node": "node1", "vmid": vmid, "params": params}
        return admit(pve, f"{name}@ldap", project=f"physics-101.{name}", request=request)

    assert student("s1001", 101, cores=3) == {("cores", "per-guest")}
    assert student("s1001", 101, scsi0="uq-physics-101.s1001:41") == {("disk.uq-physics-101.s1001", "total")}
    assert student("s1001", 101, scsi0="tank:1") == {("disk.tank", "total")}
    assert student("s1001", 101, net0="virtio,bridge=vmbr1") == {("allowed-bridges", "total")}
    assert student("s1001", 101, memory=12288) == {("memory", "total")}
    assert student("s1002", 102, memory=12288, cores=2, scsi0="uq-physics-101.s1002:40") == set()
    assert student("s1003", 103, cores=2, scsi0="tank:50", net0="virtio,bridge=vmbr1") == set()

    roster = tmp_path / "physics-101.csv"
    roster.write_text(roster.read_text().replace("project", "student"))
    writes = len(pve.writes)
    assert "physics-101.s1003: uses 6 cores, over the limit of 4" in run("--check", "--diff")
    assert len(pve.writes) == writes


def test_ci_fleet(start_pve, provision):
    pve = start_pve()
    provision("ci-fleet", pve)()

    assert create(pve, "ci-web@pve", 2100) == {("vmid-range", "total")}
    assert create(pve, "ci-web@pve", 2000, cores=9) == {("cores", "total")}
    assert create(pve, "ci-web@pve", 2000, net0="virtio,bridge=vmbr1") == {("net-rate", "total")}
    assert create(pve, "ci-web@pve", 2000, cores=8, scsi0="tank:80", net0="virtio,bridge=vmbr1,rate=200") == set()
    assert create(pve, "ci-data@pve", 2100, cores=5) == {("cores", "group:fleet")}
    assert create(pve, "ci-data@pve", 2100, cores=4) == set()
    by_hand = {"vmid": 2001, "pool": "uq-ci-web"}
    assert pve.cluster.handle("POST", "/nodes/node1/qemu", by_hand, "ci-web@pve").status == 403


def test_gpu_group(start_pve, provision):
    pve = start_pve({"nodes": {"node1": {}, "gpu1": {}}, "groups": {"ml-course": ["s1001@ldap", "alice@ldap"]}})
    provision("gpu-group", pve)()
    gpu, cpu = {"hostpci0": "mapping=a100"}, {"cpu": "x86-64-v2-AES"}

    def for_vision(user, vmid, node, **params):
        return admit(pve, user, project="vision", request={"node": node, "vmid": vmid, "params": params})

    assert create(pve, "alice@ldap", 100, "gpu1", **gpu) == {("pci.a100", "total")}
    assert for_vision("alice@ldap", 100, "node1", **gpu) == {("pci.a100", "node:node1")}
    assert for_vision("alice@ldap", 100, "gpu1", **gpu, hostpci1="mapping=a100", cores=32) == set()
    assert for_vision("bob@ldap", 101, "gpu1", **gpu) == {("pci.a100", "node:gpu1")}
    assert for_vision("s1001@ldap", 101, "gpu1") == {("members", "total")}
    assert create(pve, "alice@ldap", 103, cores=8) == set()
    assert create(pve, "s1001@ldap", 102, **cpu, **gpu) == {("pci.a100", "total")}
    assert create(pve, "s1001@ldap", 102, "gpu1", **cpu) == {("allowed-nodes", "total")}
    assert create(pve, "s1001@ldap", 102, cpu="host") == {("cpu-types.host", "total")}
    assert create(pve, "s1001@ldap", 102, **cpu, cores=4) == set()


def test_two_groups_share_one_gpu(start_pve):
    mappings = {"h100": {"gpu2": ["0000:01:00"]}}
    pve = start_pve({"nodes": {"node1": {}, "gpu1": {}, "gpu2": {}}, "groups": {"ml-course": []}, "mappings": mappings})
    assert not pve.module("pve_user_quota", policy_file=str(ROOT / "examples/gpu-group/quotas.yaml"))["failed"]
    for vmid, user, project in ((100, "alice@ldap", "vision"), (101, "carol@ldap", "speech")):
        params = {"hostpci0": "mapping=h100"}
        assert admit(pve, user, project=project, request={"node": "gpu2", "vmid": vmid, "params": params}) == set()
        pve.cluster.call("POST", "/nodes/gpu2/qemu", vmid=vmid, pool=f"uq-{project}", start=int(vmid == 100), **params)
    pve.cluster.finish_tasks()
    for hours, denied in ((9.1, {("pci.h100", "capacity:gpu2")}), (3, set())):
        pve.cluster.advance(hours * 3600)
        assert not pve.module("pve_reclaim")["failed"]
        assert admit(pve, "carol@ldap", project="speech", request={"operation": "start", "vmid": 101}) == denied
