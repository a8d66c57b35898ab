"""Saved RAM and volume chains count as disk, and `snapshots` limits the number of snapshots."""

import pytest

from tests.pvesim import Cluster
from tests.support.harness import client_for
from tests.support.in_process import gated
from tests.support.lab import ALICE, BOB, GIB, ROOMY, decide, guest, operation, state_with, usage_of
from tests.support.provisioning import Site

VM = "/nodes/node1/qemu/100"
DISK = {"scsi0": "tank:vm-100-disk-0,size=8G"}
RAM = (2 * 2048 + 500) / 1024
RUNNING = guest(100, status="running", memory=2048, **DISK)


def denied(cluster, wish, user=ALICE):
    verdict = decide(client_for(cluster), user, **wish)
    return [f"{violation.dimension} {violation.scope}" for violation in verdict.violations]


def snapshot(vmid=100, name="new", **params):
    return operation("snapshot", vmid, snapname=name, **params)


def with_snapshots(vmid, count, **more):
    return guest(vmid, snapshots={f"s{number}": {} for number in range(count)}, **more)


def test_saved_ram_counts_for_as_long_as_its_volume_exists():
    cluster = Cluster(state_with({ALICE: {**ROOMY, "disk-gib": {"tank": 20}}}, guests=[RUNNING]))
    for name in ("one", "two"):
        cluster.call("POST", f"{VM}/snapshot", snapname=name, vmstate=1)
    assert usage_of(cluster)["disk_gib"] == {"tank": 8 + 2 * RAM}
    assert denied(cluster, snapshot(vmstate=1)) == ["disk.tank total"]
    cluster.call("DELETE", f"{VM}/snapshot/two")
    assert denied(cluster, snapshot(vmstate=1)) == []


def test_a_call_pays_for_the_ram_of_a_vm_that_a_start_may_overtake():
    cluster = Cluster(state_with({ALICE: {**ROOMY, "disk-gib": {"tank": 8}}}, guests=[guest(100, **DISK)]))
    assert denied(cluster, {**snapshot(vmstate=1), "literal": True}) == ["disk.tank total"]
    assert denied(cluster, snapshot(vmstate=1)) == []


@pytest.mark.parametrize(
    ("kind", "disk", "listed"),
    [("lvm", "vm-100-disk-0.qcow2", None), ("dir", "100/vm-100-disk-0.qcow2", "100/snap-one-vm-100-disk-0.qcow2")],
)
def test_a_snapshot_in_a_volume_chain_counts_once_at_its_disks_size(kind, disk, listed):
    config = {"scsi0": f"tank:{disk},size=8G"}
    state = {
        "storages": {"tank": {"type": kind, "snapshot-as-volume-chain": 1}},
        "guests": [guest(100, snapshots={"one": config}, **config)],
        "volumes": {f"tank:{listed}": 8 * GIB} if listed else {},
    }
    for limit, violations in ((23, ["disk.tank total"]), (24, [])):
        cluster = Cluster(state_with({ALICE: {**ROOMY, "disk-gib": {"tank": limit}}}, **state))
        assert usage_of(cluster)["disk_gib"] == {"tank": 16}
        assert denied(cluster, snapshot()) == violations


@pytest.mark.parametrize(
    ("record", "group", "violations"),
    [
        ({"snapshots": 4}, {}, []),
        ({"snapshots": 3}, {}, ["snapshots total"]),
        ({"snapshots": {"per-guest": 3}}, {}, []),
        ({"snapshots": {"per-guest": 2}}, {}, ["snapshots per-guest"]),
        ({}, {"snapshots": 5}, []),
        ({}, {"snapshots": 4}, ["snapshots group:lab"]),
        ({"snapshots": 3, "boosts": [{"snapshots": 1, "until": "2999-01-01"}]}, {}, []),
    ],
)
def test_the_limit(record, group, violations):
    container = guest(101, kind="lxc", cores=1, snapshots={"one": {}, "vzdump": {}})
    guests = [with_snapshots(100, 2), container, with_snapshots(300, 1, pool="uq-bob")]
    policy = {"groups": {"lab": {"members": [ALICE, BOB], **group}}}
    cluster = Cluster(state_with({ALICE: {**ROOMY, **record}, BOB: ROOMY}, policy, guests=guests))
    assert denied(cluster, snapshot()) == violations


def test_a_hold_keeps_the_last_one():
    cluster = Cluster(state_with({ALICE: {**ROOMY, "snapshots": 1}}, guests=[guest(100), guest(101)]))
    assert [denied(cluster, snapshot(vmid)) for vmid in (100, 101)] == [[], ["snapshots total"]]


def test_a_guest_brings_its_snapshots_into_an_account():
    cluster = Cluster(state_with({ALICE: {**ROOMY, "snapshots": 1}}, guests=[with_snapshots(100, 2, pool=None)]))
    assert denied(cluster, operation("transfer")) == ["snapshots total"]


def test_without_the_limit_they_are_not_read():
    site = Site(state_with({ALICE: ROOMY}, guests=[with_snapshots(100, 2), with_snapshots(101, 2)]))
    assert decide(site.client(), **snapshot()).admitted
    assert [path for _method, path, _params in site.requests if "snapshot" in path] == []


def test_a_gated_task_is_judged_and_can_replace_a_snapshot_in_a_full_account(start_pve):
    record = {**ROOMY, "snapshots": 1, "disk-gib": {"tank": 12}}
    pve = start_pve(state_with({ALICE: record}, guests=[{**RUNNING, "snapshots": {"old": DISK}}]))

    def violations(*tasks):
        snaps = [{"proxmox_snap": {"vmid": 100, **task}} for task in tasks]
        result = gated(pve, state="checked", tasks=snaps)
        return [each["dimension"] for each in result["violations"]]

    remove, take = {"snapname": "old", "state": "absent"}, {"snapname": "new"}
    assert violations(take) == ["snapshots"]
    assert violations({"snapname": "old"}) == violations(remove, {"snapname": "old"}) == []
    assert violations(remove, {"snapname": "old", "vmstate": True}) == ["disk.tank"]


def test_reports_and_check_mode_show_an_account_that_is_now_over(start_pve):
    pve = start_pve({"guests": [RUNNING]})
    policy = {"users": {ALICE: {**ROOMY, "disk-gib": {"tank": 10}, "snapshots": 0}}}
    pve.module("pve_user_quota", policy=policy)
    pve.cluster.call("POST", f"{VM}/snapshot", snapname="one", vmstate=1)
    assert pve.module("pve_user_quota", policy=policy, check_mode=True)["over_quota"][ALICE] == [
        f"{ALICE}: uses 12.488 GiB on storage tank, over the limit of 10",
        f"{ALICE}: uses 1 snapshot, over the limit of 0",
    ]
    account = pve.module("quota_info", users=[ALICE])["users"][ALICE]
    assert [(m["used"], m["limit"]) for m in account["meters"] if m["dimension"] == "snapshots"] == [(1, 0)]
