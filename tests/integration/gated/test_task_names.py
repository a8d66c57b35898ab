"""Which guest a gated task means, whose it may be, and what its messages say."""

import pytest

from tests.support.in_process import gated
from tests.support.lab import ALICE, BOB, ROOMY, guest, holds_in, state_with

NODES = {"node1": {}, "node2": {}}
GOLDEN = guest(900, None, name="golden", template=1, scsi0="fast:base-900-disk-0,size=2G")
BOBS = [guest(300, "uq-bob", name="web"), guest(301, "uq-bob", name="golden"), guest(302, "uq-bob", "node2")]


@pytest.fixture
def lab(start_pve):
    def lab(*guests, policy=None, **limits):
        state = {"guests": [GOLDEN, *BOBS, *guests], "nodes": NODES, "storages": {"tank": {}, "fast": {}}}
        quota = {**ROOMY, "disk-gib": {"tank": 99, "fast": 99}, **limits}
        return start_pve(state_with({ALICE: quota, BOB: ROOMY}, policy, **state))

    return lab


def kvm(pve, options=None, **arguments):
    return gated(pve, task={"proxmox_kvm": {"node": "node1", **arguments}}, **(options or {}))


def vmids(pve):
    return {row["vmid"] for row in pve.cluster.call("GET", "/cluster/resources", type="vm")}


def test_a_name_means_the_guest_in_the_users_own_pool(lab):
    pve = lab(guest(201, name="other", scsi0="tank:vm-201-disk-0,size=1G"))
    assert "no guest web in pool uq-alice" in kvm(pve, name="web", state="stopped")["msg"]
    assert (kvm(pve, name="web", state="absent")["changed"], pve.writes) == (False, [])
    # Each of these comes before Proxmox lists the new name.
    results = [kvm(pve, name="web"), kvm(pve, name="web"), kvm(pve, name="web", update=True, cores=2)]
    assert [(result["vmid"], result["changed"]) for result in results] == [(100, True), (100, False), (100, True)]
    pve.cluster.advance(10)
    hand_over = {"name": "web", "disk": "scsi0", "state": "moved", "target_vmid": 201, "target_disk": "scsi1"}
    added = {"name": "web", "disk": "scsi0", "storage": "tank", "size": 1}
    assert not gated(pve, tasks=[{"proxmox_disk": added}, {"proxmox_disk": hand_over}])["failed"]
    assert kvm(pve, name="web", state="absent")["changed"]
    assert vmids(pve) == {201, 300, 301, 302, 900}


def test_a_clone_returns_its_own_vmid_and_warns_of_a_twin(lab):
    pve = lab()
    runs = [kvm(pve, name="app", clone="golden", newid=210) for _run in range(2)]
    assert [(run["vmid"], run["result"]["vmid"], run["changed"]) for run in runs] == [
        (210, 210, True),
        (210, 210, False),
    ]
    assert not any(run.get("warnings") for run in (*runs, kvm(pve, name="web", clone="golden")))
    for options in ({"state": "checked"}, {}):
        (warning,) = kvm(pve, options, name="app", clone="golden")["warnings"]
        assert "give it `newid: 210`" in warning


@pytest.mark.parametrize("pool", ["made by provisioning", "there before"])
def test_the_guests_of_an_offboarded_user_can_be_stopped_and_deleted_and_nothing_else(start_pve, pool):
    pve = start_pve({"guests": BOBS[:1], "pools": {"uq-alice": "Ours"} if pool == "there before" else {}})
    assert not pve.module("pve_user_quota", user=ALICE, quota=ROOMY)["failed"]
    assert not gated(
        pve,
        tasks=[{"proxmox_kvm": {"node": "node1", "name": "web", "state": state}} for state in ("present", "started")],
    )["failed"]
    assert not pve.module("pve_user_quota", user=ALICE, state="absent")["failed"]
    for arguments in ({"name": "web", "state": "restarted"}, {"name": "new"}):
        assert "no quota record" in kvm(pve, **arguments)["msg"]
    assert "outside pool uq-alice" in kvm(pve, vmid=300, state="absent")["msg"]
    assert "no quota record" in kvm(pve, {"user": "carol@ldap"}, vmid=100, state="absent")["msg"]
    assert [kvm(pve, name="web", state=state)["changed"] for state in ("stopped", "absent")] == [True, True]
    assert vmids(pve) == {300}


def test_a_guest_on_an_offline_node_stops_only_the_verdicts_that_depend_on_it(lab):
    pve = lab(guest(200, name="app"), guest(201, node="node2"))
    pve.cluster.set_online("node2", False)
    assert [kvm(pve, name="app", state=state)["changed"] for state in ("started", "stopped")] == [True, True]
    assert "node2 is offline" in kvm(pve, name="new")["msg"]


def test_an_argument_that_the_installed_version_lacks_leaves_no_hold(lab):
    pve = lab()
    result = kvm(pve, {"version": "1.x"}, name="new", allow_ksm=True)
    assert "timeout" in result["msg"]
    assert holds_in(pve.cluster) == []


def test_messages_name_the_cause_and_the_fix(lab):
    limits = {"disk-gib": {"tank": 99, "fast": 1}, "nodes": {"node2": {"pci": {"gpu": 1}}}}
    pve = lab(guest(200), policy={"groups": {"lab": {"members": [ALICE, BOB], "cores": 99}}}, **limits)
    assert kvm(pve, vmid=10004, state="started")["msg"] == (
        "There is no guest 10004 for the task to change. Check that, or create the guest first"
    )
    assert (
        "the policy grants it on node2, not on this node"
        in kvm(pve, vmid=210, hostpci={"hostpci0": "mapping=gpu"})["msg"]
    )
    linked = "A linked clone stays on its template's storage, fast"
    assert linked in kvm(pve, name="app", clone="golden", full=False, storage="tank")["msg"]
    assert linked not in kvm(pve, name="app", clone="golden")["msg"]
    sized = gated(pve, task={"proxmox_disk": {"vmid": 200, "disk": "scsi1", "storage": "fast", "size": "50G"}})
    assert sized["msg"] == "The size of a new disk on fast is a number of GiB with no unit: write 50, not 50G"
    assert "write 0.5, not 512mb" in kvm(pve, vmid=210, scsi={"scsi0": "tank:512mb"})["msg"]
    pve.cluster.set_online("node2", False)
    assert "The budget of group lab counts the guests of bob@ldap" in kvm(pve, vmid=210)["msg"]
