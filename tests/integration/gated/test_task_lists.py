"""`tasks`: a whole deployment under one hold, each task priced on what the earlier ones leave."""

import pytest

from ansible_collections.userquota.core.plugins.plugin_utils.proxmox import tasks
from tests.support import in_process
from tests.support.community_proxmox import COLLECTIONS
from tests.support.in_process import full_name, gated
from tests.support.lab import ALICE, creation, guest, holds_in, operation, state_with, usage_of

QUOTA = {"cores": 12, "memory-mib": 16384, "instances": 8, "disk-gib": {"tank": 40}}
GUESTS = [
    guest(200, name="old", cores=4, scsi0="tank:vm-200-disk-0,size=20G", status="running"),
    guest(900, None, name="golden", template=1, cores=1, scsi0="tank:base-900-disk-0,size=2G"),
]


@pytest.fixture
def pve(start_pve):
    return start_pve(state_with({ALICE: QUOTA}, guests=GUESTS))


def kvm(**arguments):
    return {"proxmox_kvm": {"node": "node1", **arguments}}


def disk(name, slot, **arguments):
    return {"proxmox_disk": {"name": name, "disk": slot, **arguments}}


def names(pve):
    rows = pve.cluster.call("GET", "/pools", poolid="uq-alice")[0]["members"]
    return sorted(pve.cluster.call("GET", f"/nodes/node1/{row['id']}/config")["name"] for row in rows)


@pytest.mark.parametrize("version", COLLECTIONS)
def test_later_tasks_find_by_name_what_earlier_ones_make(pve, version):
    deployment = [
        kvm(name="web", clone="golden", newid=210),
        kvm(name="web", update=True, cores=3),
        disk("web", "scsi0", state="resized", size="+3G"),
        disk("web", "scsi1", storage="tank", size=4),
        disk("web", "scsi1", storage="tank", size=99),
        kvm(name="web", state="started"),
        kvm(name="db", cores=2),
        kvm(name="db", cores=64),
        kvm(name="replica", clone="db"),
        kvm(name="second", clone="golden"),
    ]
    result = gated(pve, version, tasks=deployment)
    assert not result["failed"], result["msg"]
    assert result["vmids"] == [item["vmid"] for item in result["results"]] == [*[210] * 6, 100, 100, 101, 102]
    assert [result["growth"][name] for name in ("cores", "instances", "disk_gib")] == [8, 4, {"tank": 11}]
    assert [usage_of(pve.cluster)[name] for name in ("cores", "instances", "disk_gib")] == [12, 5, {"tank": 31}]
    assert [request.method for request in pve.writes if request.path.startswith("/pools")] == ["POST", "PUT", "DELETE"]


def snapshot(state="present"):
    return {"proxmox_snap": {"vmid": 200, "snapname": "before", "state": state}}


def test_a_list_can_roll_back_to_a_snapshot_that_it_takes(pve):
    result = gated(pve, tasks=[snapshot(), kvm(vmid=200, update=True, cores=6), snapshot("rollback")])
    assert (result["failed"], result["growth"]["cores"]) == (False, 2), result["msg"]
    assert usage_of(pve.cluster)["cores"] == 4


def test_a_clone_of_a_snapshot_costs_what_the_list_leaves_under_that_name(pve):
    assert gated(pve, task=snapshot())["changed"]
    grow, clone = kvm(vmid=200, update=True, cores=5), kvm(clone="old", name="new", newid=210, snapname="before")
    kept = gated(pve, state="checked", tasks=[grow, snapshot(), clone])
    retaken = gated(pve, state="checked", tasks=[grow, snapshot("absent"), snapshot(), clone])
    assert (kept["growth"]["cores"], retaken["growth"]["cores"]) == (1 + 4, 1 + 5)


def test_a_disk_that_the_lists_own_snapshot_keeps_pays_for_no_other(pve):
    swap = [disk("old", "scsi0", state="absent"), disk("old", "scsi1", storage="tank", size=20)]
    assert gated(pve, task=kvm(vmid=200, state="stopped"))["changed"]
    assert gated(pve, state="checked", tasks=swap)["growth"]["disk_gib"] == {}
    assert gated(pve, state="checked", tasks=[snapshot(), *swap])["growth"]["disk_gib"] == {"tank": 20}


def test_a_list_of_five_where_four_fit_creates_nothing(pve):
    result = gated(pve, tasks=[kvm(name=f"vm{number}", cores=2) for number in range(5)])
    assert (result["failed"], result["results"], names(pve), holds_in(pve.cluster)) == (True, [], ["old"], [])
    assert result["msg"] == "alice@ldap: 10 more cores do not fit: 4 of 12 are in use"


def test_a_failure_stops_the_list_and_the_next_run_finishes_it(pve):
    first, last = kvm(name="a", cores=4), kvm(name="c", cores=2)
    result = gated(pve, tasks=[first, kvm(name="b", cores=2, bios="none"), last])
    assert (result["changed"], [item["failed"] for item in result["results"]]) == (True, [False, True])
    assert (names(pve), holds_in(pve.cluster)) == (["a", "old"], [])
    result = gated(pve, tasks=[first, kvm(name="b", cores=2), last])
    assert [item["changed"] for item in result["results"]] == [False, True, True]


def test_a_guest_that_is_deleted_pays_only_for_the_one_that_takes_its_vmid(pve):
    stop, delete = kvm(name="old", state="stopped"), kvm(name="old", state="absent")
    large = {"name": "old", "cores": 12, "scsi": {"scsi0": "tank:40"}}
    assert "12 more cores do not fit" in gated(pve, tasks=[stop, delete, kvm(**large)])["msg"]
    # It runs, so without a stop the module leaves it, and the update is of the old guest.
    assert gated(pve, tasks=[delete, kvm(vmid=200), kvm(vmid=200, update=True, sockets=4)])["growth"]["cores"] == 12
    result = gated(pve, tasks=[stop, delete, kvm(vmid=200, **large), kvm(name="old", state="started")])
    assert not result["failed"], result["msg"]
    assert (result["growth"]["cores"], result["growth"]["disk_gib"]) == (8, {"tank": 20})
    assert (usage_of(pve.cluster)["disk_gib"], holds_in(pve.cluster)) == ({"tank": 40}, [])


def test_a_disk_that_an_earlier_task_removes_leaves_its_slot_to_be_paid_for_again(pve):
    stop, add = kvm(name="old", state="stopped"), disk("old", "scsi0", storage="tank", size=30)
    for state, gib in [("absent", 10), ("detached", 30)]:
        result = gated(pve, state="checked", tasks=[stop, disk("old", "scsi0", state=state), add])
        assert result["growth"]["disk_gib"] == {"tank": gib}
    result = gated(pve, tasks=[disk("old", "scsi0", state="detached"), disk("old", "unused0", state="moved")])
    assert result["msg"] == "Task 2 of `tasks`: Guest 200 has no disk unused0"


def killed_after_admission(pve, listed):
    pairs = (next(iter(task.items())) for task in listed)
    asked = [tasks.translate(full_name(module), arguments).admission["task"] for module, arguments in pairs]
    return pve.module("quota_admit", user=ALICE, tasks=asked)["hold"]


@pytest.mark.parametrize("done", [0, 1, 2])
def test_a_retried_list_is_not_blocked_by_its_own_earlier_hold(pve, done):
    listed = [kvm(vmid=210, name="a", cores=4), disk("a", "scsi0", storage="tank", size=20), kvm(vmid=211, cores=4)]
    assert killed_after_admission(pve, listed)
    if done:
        disks = {"scsi0": "tank:20"} if done > 1 else {}
        pve.cluster.call("POST", "/nodes/node1/qemu", vmid=210, name="a", cores=4, pool="uq-alice", **disks)
    result = gated(pve, tasks=listed)
    assert not result["failed"], result["msg"]
    assert usage_of(pve.cluster)["cores"] == 12


def test_of_two_runs_that_make_one_guest_only_one_goes_on_to_grow_it(pve, monkeypatch):
    listed = [kvm(name="a", clone="golden", newid=210), disk("a", "scsi0", state="resized", size="+18G")]
    assert killed_after_admission(pve, listed)
    execute = in_process.execute

    def after_the_rival(version, module, *more, **options):
        if module.endswith("kvm"):
            pve.cluster.call("POST", "/nodes/node1/qemu/900/clone", newid=210, pool="uq-alice", full=1)
        return execute(version, module, *more, **options)

    monkeypatch.setattr(in_process, "execute", after_the_rival)
    assert "Another run made guest 210 meanwhile" in gated(pve, tasks=listed)["msg"]
    assert usage_of(pve.cluster)["disk_gib"] == {"tank": 22}


def test_a_retry_with_no_vmid_is_told_which_hold_is_in_its_way(pve):
    hold = killed_after_admission(pve, [kvm(name="a", cores=8)])
    assert f"`state: released` and `hold: {hold}`" in gated(pve, task=kvm(name="a", cores=8))["msg"]


def test_check_mode_decides_and_an_empty_list_does_nothing(pve):
    result = gated(pve, check_mode=True, tasks=[kvm(name="a"), {"proxmox_nic": {"name": "a", "interface": "net0"}}])
    assert (result["changed"], result["results"], result["growth"]["instances"]) == (True, [], 1)
    result = gated(pve, tasks=[])
    assert (result["admitted"], result["changed"], result["results"], pve.writes) == (True, False, [], [])


def test_a_retried_list_of_requests_that_makes_a_guest_and_grows_it_counts_once(pve):
    listed = [creation(210, cores=8, scsi0="tank:10"), operation("resize", 210, disk="scsi0", size="+10G")]
    assert [pve.module("quota_admit", user=ALICE, requests=listed).get("admitted") for _run in range(2)] == [True] * 2
