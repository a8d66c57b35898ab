"""Every key of a record, at its limit and one unit over, through the modules."""

import pytest

from tests.support.lab import ALICE, BOB, ROOMY, check, creation, denied_on, guest, operation

NODES = {"node1": {"cpus": 16, "memory_mib": 16384}, "node2": {}}
MINE = guest(
    100,
    status="running",
    cores=2,
    memory=1024,
    cpu="host",
    scsi0="tank:vm-100-disk-0,size=8G",
    net0="virtio,bridge=vmbr0,rate=10",
    hostpci0="mapping=gpu",
)
ELSEWHERE = guest(101, node="node2", cores=1, memory=512, scsi0="tank:vm-101-disk-0,size=2G")
BACKUP = {"local:backup/vzdump-qemu-100-2026_01_01-00_00_00.vma.zst": 1000}


@pytest.fixture
def provisioned(start_pve):
    def provision(record, policy=None, guests=(MINE, ELSEWHERE), **state):
        pve = start_pve({"nodes": NODES, "guests": list(guests), "volumes": BACKUP, **state})
        users = {ALICE: {**ROOMY, **record}, BOB: ROOMY}
        result = pve.module("pve_user_quota", policy={"users": users, **(policy or {})})
        assert not result["failed"], result["msg"]
        return pve

    return provision


def on_node1(**limits):
    return {"nodes": {"node1": {key.replace("_", "-"): value for key, value in limits.items()}}}


NIC = "virtio,bridge=vmbr0,rate=2.5"
CONTAINER = creation(kind="lxc", cores=1, swap=256, rootfs="tank:1")
# For each: a record with the limit n, the request, the n at which it just fits, and the violation at one less.
SUMS = [
    (lambda n: {"cores": n}, creation(cores=2, sockets=2), 7, "cores total"),
    (lambda n: {"memory-mib": n}, creation(memory=100), 1636, "memory total"),
    (lambda n: {"instances": n}, creation(), 3, "instances total"),
    (lambda n: {"disk-gib": {"tank": n}}, creation(scsi0="tank:5"), 15, "disk.tank total"),
    (lambda n: on_node1(cores=n), creation(cores=4), 6, "cores node:node1"),
    (lambda n: on_node1(memory_mib=n), creation(memory=100), 1124, "memory node:node1"),
    (lambda n: on_node1(instances=n), creation(), 2, "instances node:node1"),
    (lambda n: on_node1(disk_gib={"tank": n}), creation(scsi0="tank:5"), 13, "disk.tank node:node1"),
    (lambda n: {"swap-mib": n}, CONTAINER, 256, "swap total"),
    (lambda n: {"net-rate": n}, creation(net0=NIC, net1=NIC), 15, "net-rate total"),
    (lambda n: {"cpu-types": {"host": n}}, creation(cpu="host,hidden=1"), 2, "cpu-types.host total"),
    (lambda n: {"cpu-types": {"kvm64": n}}, creation(), 2, "cpu-types.kvm64 total"),
    (lambda n: {"pci": {"gpu": n}}, creation(hostpci0="mapping=gpu"), 2, "pci.gpu total"),
    (lambda n: on_node1(pci={"gpu": n}), creation(hostpci0="mapping=gpu"), 2, "pci.gpu node:node1"),
    (lambda n: on_node1(pci={"0A:00": n}), creation(hostpci0="0000:0a:00"), 1, "pci.0000:0a:00 node:node1"),
    (lambda n: {"backups": {"total": n}}, operation("backup", 101, storage="local"), 2, "backups total"),
    (lambda n: {"backups": {"per-guest": n}}, operation("backup", storage="local"), 2, "backups per-guest"),
    (lambda n: {"per-guest": {"cores": n}}, operation("update", cores=4), 4, "cores per-guest"),
    (lambda n: {"per-guest": {"memory-mib": n}}, creation(memory=600), 600, "memory per-guest"),
    (lambda n: {"per-guest": {"disk-gib": n}}, operation("update", scsi1="tank:2"), 10, "disk per-guest"),
    (lambda n: {"running": {"cores": n}}, operation("start", 101), 3, "cores running"),
    (lambda n: {"running": {"memory-mib": n}}, operation("update", memory=2048), 2048, "memory running"),
    (lambda n: {"running": {"instances": n}}, creation(start=True), 2, "instances running"),
]


@pytest.mark.parametrize(("record", "request_", "enough", "violation"), SUMS, ids=[case[-1] for case in SUMS])
def test_exactly_at_the_limit_passes_and_one_unit_over_fails(provisioned, record, request_, enough, violation):
    assert denied_on(check(provisioned(record(enough)), request=request_)) == []
    assert denied_on(check(provisioned(record(enough - 1)), request=request_)) == [violation]


GPU = {"hostpci0": "mapping=gpu"}
RULES = [
    ({"allowed-nodes": ["node1"]}, creation(), creation(node="node2"), "allowed-nodes total"),
    (
        {"allowed-nodes": ["node1"]},
        operation("migrate", 101, target="node1"),
        operation("migrate", target="node2"),
        "allowed-nodes total",
    ),
    (
        {"allowed-storages": ["tank"], "disk-gib": "unlimited"},
        creation(scsi0="tank:1"),
        creation(scsi0="fast:1"),
        "allowed-storages total",
    ),
    ({}, creation(scsi0="tank:1"), creation(scsi0="fast:1"), "disk.fast total"),
    (
        {"allowed-bridges": ["vmbr0", "lab1"]},
        operation("update", net0="virtio,bridge=lab1"),
        operation("update", net0="virtio,bridge=vmbr1,rate=10"),
        "allowed-bridges total",
    ),
    ({"vmid-range": [100, 200]}, creation(200), creation(201), "vmid-range total"),
    ({"vmid-range": [100, 200]}, creation(102), creation(None), "vmid-range total"),
    ({"cpu-types": ["host"]}, creation(cpu="host"), creation(), "cpu-types.kvm64 total"),
    ({}, creation(), creation(**GPU), "pci.gpu total"),
    (on_node1(pci={"gpu": 2}), creation(**GPU), creation(node="node2", **GPU), "pci.gpu node:node2"),
    ({}, operation("start", 101), operation("backup"), "backups total"),
    ({"net-rate": 100}, creation(net0=NIC), creation(net0="virtio,bridge=vmbr0"), "net-rate total"),
    ({}, CONTAINER, creation(kind="lxc", rootfs="tank:1"), "cores total"),
    ({}, CONTAINER, creation(kind="lxc", cores=1, rootfs="tank:0"), "disk.tank total"),
    ({"expires": "2020-01-01"}, operation("update", cores=1), operation("update", cores=3), "expires total"),
]


@pytest.mark.parametrize(("record", "allowed", "refused", "violation"), RULES, ids=[case[-1] for case in RULES])
def test_a_rule_admits_one_request_and_denies_its_twin(provisioned, record, allowed, refused, violation):
    pve = provisioned(record, storages={"tank": {}, "fast": {}}, vnets={"lab1": "campus"})
    assert denied_on(check(pve, request=allowed)) == []
    assert denied_on(check(pve, request=refused)) == [violation]


def test_a_record_holds_through_the_day_that_it_expires(provisioned):
    pve = provisioned({})
    now = pve.cluster.call("GET", "/nodes/node1/time")["time"]
    pve.module("pve_user_quota", user=ALICE, quota={**ROOMY, "expires": "2099-01-01"})
    pve.cluster.advance(4070908800 + 86400 - 60 - now)
    assert denied_on(check(pve, request=creation())) == []
    pve.cluster.advance(120)
    assert denied_on(check(pve, request=creation())) == ["expires total"]


def test_a_denial_says_how_to_fix_it(provisioned):
    pve = provisioned({"vmid-range": [100, 110]})
    assert "102 is free" in check(pve, request=creation(500))["msg"]
    assert "set cores" in check(pve, request=creation(102, kind="lxc", rootfs="tank:1"))["msg"]


def test_a_guest_without_a_bound_is_admitted_where_there_is_no_limit(provisioned):
    pve = provisioned({"cores": "unlimited"})
    assert denied_on(check(pve, request=creation(kind="lxc", rootfs="tank:1"))) == []


def test_a_group_budget_holds_beside_each_members_own(provisioned):
    groups = {"lab": {"members": [ALICE, BOB], "cores": 10}}
    pve = provisioned({}, {"groups": groups}, guests=[MINE, guest(300, pool="uq-bob", cores=4)])
    assert denied_on(check(pve, request=creation(cores=5, memory=65536), state="held")) == ["cores group:lab"]
    assert check(pve, BOB, request=creation(301, cores=1), state="held")["hold"]
    assert denied_on(check(pve, request=creation(cores=3))) == []
    result = check(pve, request=creation(cores=4))
    assert [(v["limit"], v["used"], v["held"]) for v in result["violations"]] == [(10, 6, 1)]


def test_a_groups_limits_for_one_guest_bind_its_members(provisioned):
    pve = provisioned({}, {"groups": {"lab": {"members": [ALICE], "per-guest": {"cores": 4}}}})
    assert denied_on(check(pve, request=creation(cores=4))) == []
    assert denied_on(check(pve, request=creation(cores=5))) == ["cores group:lab/per-guest"]


def test_a_fraction_fits_a_limit_of_the_same_fraction(provisioned):
    assert (
        denied_on(check(provisioned({"disk-gib": {"tank": 0.3}}, guests=[]), resources={"disk_gib": {"tank": 0.3}}))
        == []
    )


def test_node_capacity_is_off_until_the_node_has_settings_and_then_binds_everyone(provisioned):
    others = [guest(300, pool=None, status="running", cores=10), guest(301, pool=None, cores=32)]
    pve = provisioned({}, {"admins": ["root@pam"]}, guests=[MINE, ELSEWHERE, *others])
    assert denied_on(check(pve, request=creation(cores=13))) == []
    pve.module("cows_host_settings", platform="proxmox", node="node1", cpu_overbooking_factor=1.5)
    assert denied_on(check(pve, request=creation(cores=12))) == []
    assert denied_on(check(pve, request=creation(node="node2", cores=13))) == []
    for user, request in [
        (ALICE, creation(cores=13)),
        (ALICE, operation("update", cores=15)),
        ("root@pam", operation("start", 301)),
    ]:
        assert denied_on(check(pve, user, request=request)) == ["cores capacity:node1"]
    assert denied_on(check(pve, request=creation(memory=16384 - 1024 - 512 + 1))) == ["memory capacity:node1"]
    assert check(pve, BOB, request=creation(400, cores=12), state="held")["hold"]
    assert denied_on(check(pve, request=operation("migrate", 101, target="node1"))) == ["cores capacity:node1"]


@pytest.mark.parametrize(("quota", "sparse", "fits"), [(10, False, False), (10.2, False, True), (10, True, True)])
def test_a_thick_disk_must_fit_the_private_dataset_with_its_overhead(provisioned, quota, sparse, fits):
    private = {"private-storage": {"parent": "tank/uq", "sparse": sparse}}
    datasets = {"tank": None, "tank/uq/uq-alice": quota}
    pve = provisioned({"private-disk-gib": 10}, private, guests=[], datasets=datasets)
    for asked in ({"request": creation(scsi0="uq-alice:10")}, {"resources": {"disk_gib": {"uq-alice": 10}}}):
        result = check(pve, **asked)
        assert result["admitted"] == fits
        assert fits or "headroom-percent" in result["msg"]
    assert check(pve, request=creation(kind="lxc", cores=1, rootfs="uq-alice:10"))["admitted"]
    pve.cluster.call("POST", "/nodes/node1/qemu", vmid=200, pool="uq-alice", scsi0="uq-alice:10")
    pve.cluster.finish_tasks()
    assert bool(pve.cluster.call("GET", "/nodes/node1/storage/uq-alice/content")) == fits


def test_the_disks_that_a_restore_replaces_make_room_on_the_private_dataset(provisioned):
    archive, disk = next(iter(BACKUP)), "uq-alice:vm-100-disk-0,size={}G"
    pve = provisioned(
        {"private-disk-gib": 10},
        {"private-storage": {"parent": "tank/uq"}},
        guests=[],
        datasets={"tank": None, "tank/uq/uq-alice": 10},
        volumes={archive: {"size": 1000, "config": {"scsi0": disk.format(8)}}},
    )
    pve.cluster.call("POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice", scsi0="uq-alice:6")
    pve.cluster.finish_tasks()
    assert denied_on(check(pve, request=operation("restore", archive=archive, force=1))) == []
