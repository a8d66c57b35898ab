"""`make test-live` against the simulator: it passes, and leaves a cluster as it found it however it ends."""

import contextlib
import re
import signal
import subprocess

import pytest

from tests.live.operations import ENDPOINTS
from tests.live.target import Target, UnsafeError
from tests.pvesim import Fault
from tests.support.harness import BIN, ansible_environment
from tests.support.lab import ALICE, BOB, GIB, ROOMY, guest
from tests.support.reference import ROOT

TEMPLATE = "local:vztmpl/alpine.tar.gz"
OPT_IN = {"LIVE_NODE": "node1", "LIVE_STORAGE": "tank", "LIVE_VMIDS": "9000-9019"}
EXTRAS = {
    "LIVE_SECOND_NODE": "node2",
    "LIVE_SECOND_HOST": "localhost",
    "LIVE_SECOND_STORAGE": "files",
    "LIVE_BACKUP_STORAGE": "local",
    "LIVE_CONTAINER_TEMPLATE": TEMPLATE,
}
# Other people's things, some of them inside the suite's range.
IN_USE = {
    "nodes": {"node1": {}, "node2": {}},
    "storages": {"tank": {}, "unnamed": {}, "files": {"type": "dir", "content": "images,rootdir"}},
    "guests": [guest(100, scsi0="tank:vm-100-disk-0,size=8G"), guest(9000, pool=None)],
    "volumes": {
        TEMPLATE: 1000,
        "tank:vm-9001-disk-0": GIB,
        "unnamed:vm-9002-disk-0": GIB,
        "local:backup/vzdump-qemu-9003-2026_01_01-00_00_00.vma": {"size": GIB, "config": {"cores": 1}},
    },
    "acl": [{"path": "/vms/9004", "user": BOB, "role": "PVEVMUser"}],
}
POLICY = {
    "users": {ALICE: ROOMY, BOB: ROOMY},
    "admins": ["root@pam"],
    "groups": {"lab": {"members": [ALICE, BOB], "cores": 8}},
}


def everything(pve):
    def get(path, **params):
        return sorted(map(repr, pve.cluster.call("GET", path, **params)))

    pve.cluster.finish_tasks()
    stores = [f"/nodes/{node}/storage/{name}/content" for node in pve.cluster.nodes for name in pve.cluster.storages]
    found = {path: get(path) for path in ("/access/users", "/access/roles", "/access/acl", "/pools", *stores)}
    return found | {vmid: repr(each) for vmid, each in pve.cluster.guests.items()}


@contextlib.contextmanager
def suite(pve, *arguments, opt_in=OPT_IN | EXTRAS):
    inherited = {name: value for name, value in ansible_environment().items() if not name.startswith("LIVE_")}
    command = [BIN / "pytest", "tests/live", "-rs", *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=ROOT, env=inherited | pve.environment | opt_in, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def run_suite(pve, *arguments, **options):
    with suite(pve, *arguments, **options) as process:
        return process.communicate()[0], process.returncode


def test_it_passes_whole_beside_a_provisioned_policy_and_leaves_all_as_it_was(start_pve):
    pve = start_pve(IN_USE, task_seconds=0.05)
    assert not pve.module("pve_user_quota", policy=POLICY)["failed"]
    assert not pve.module("pve_pipeline_account", user="ci@pve", secret_file=str(pve.folder / "secret"))["failed"]
    assert pve.module("quota_admit", user=ALICE, resources={"cores": 1}, hold_seconds=86400)["hold"]
    # Were the suite to make this pool, it could not remove it: that would take the pipeline's grant on it along.
    pve.cluster.call("POST", "/pools", poolid="uq/retired")
    before, earlier = everything(pve), len(pve.writes)
    output, status = run_suite(pve, "-m", "not web_interface")
    assert (status, "skipped" in output) == (0, False), output
    assert everything(pve) == before
    roles = "|".join(role["roleid"] for role in pve.cluster.call("GET", "/access/roles"))
    theirs = re.compile(rf"alice|bob|ci@|/roles/({roles})$|'uq'|\b(100|900[0-4])\b")
    written = [f"{write.params} {write.path}" for write in pve.writes[earlier:] if "uqlive-" not in str(write.params)]
    assert [write for write in written if theirs.search(write)] == []


@pytest.mark.parametrize("file", ["test_operations", "test_gateway"])
def test_it_cleans_up_after_failures(start_pve, file):
    pve = start_pve(IN_USE, task_seconds=0.5)
    before = everything(pve)
    faults = [
        Fault("596-applied", method="POST", path="/clone$"),  # its task goes on, and its hold stays
        Fault("596-applied", method="POST", path="/status/start$"),
        Fault("500", method="DELETE", path="/qemu/"),
        Fault("596-lost", method="GET", path="/nodes$"),
    ]
    pve.server.faults += faults
    chosen = f"{file} and (clone_a_vm_linked or [start_a_vm] or migrate)"
    output, status = run_suite(pve, "-k", chosen, opt_in=OPT_IN)
    assert (status, "2 failed, 1 skipped" in output, "error" in output.splitlines()[-1]) == (1, True, False), output
    assert "LIVE_SECOND_NODE is not set" in output
    assert [fault.fired for fault in faults] == [1, 1, 1, 1]
    assert any(write.method == "DELETE" and "/token/" in write.path for write in pve.writes)
    assert everything(pve) == before


def test_it_cleans_up_when_it_is_terminated(start_pve):
    pve = start_pve(IN_USE)
    before = everything(pve)
    pve.server.faults.append(stall := Fault("timeout", method="POST", path="/vzdump$"))
    with suite(pve, "-k", "back_up_a_vm") as process:
        while not stall.fired and process.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
        assert everything(pve) != before
        process.send_signal(signal.SIGTERM)
        output = process.communicate()[0]
    assert process.returncode == pytest.ExitCode.INTERRUPTED, output
    assert everything(pve) == before


def test_it_does_not_set_back_an_edited_role(start_pve):
    pve = start_pve({"roles": {"UQ-VMUser": ["VM.Audit"]}})
    before = everything(pve)
    output, _status = run_suite(pve, "-k", "readme or race", opt_in=OPT_IN)
    assert ("4 skipped" in output, "UQ-VMUser" in output) == (True, True), output
    assert everything(pve) == before


def test_it_sends_nothing_without_the_opt_in(start_pve):
    pve = start_pve()
    output, status = run_suite(pve, opt_in={"LIVE_NODE": "node1"})
    assert (status, "need LIVE_STORAGE, LIVE_VMIDS" in output, pve.server.requests) == (4, True, []), output


@pytest.mark.parametrize("vmids", ["9000", "9000-9008", "9099-9000", "1-99", "all"])
def test_the_range_must_be_one(vmids):
    with pytest.raises(UnsafeError, match="10 or more VMIDs"):
        Target.from_environment(OPT_IN | {"PROXMOX_HOST": "127.0.0.1", "PROXMOX_USER": "root@pam", "LIVE_VMIDS": vmids})


def test_it_knows_every_operation(start_pve):
    refusal = start_pve().module("quota_admit", user=ALICE, request={"operation": "other"})["msg"]
    assert set(re.search(r"one of: (.*), got", refusal)[1].split(", ")) == set(ENDPOINTS)
