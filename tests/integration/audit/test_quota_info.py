"""What quota_info returns on Proxmox, and what that costs."""

from collections import Counter

import pytest
import yaml

from tests.pvesim import Fault
from tests.support.harness import run_module
from tests.support.lab import ALICE, BOB, GIB, ROOMY, guest, state_with

NODES = {"node1": {"cpus": 8, "memory_mib": 16384}, "node2": {}}


def info(pve, **arguments):
    result = pve.module("quota_info", **arguments)
    assert not result["failed"], result["msg"]
    assert not result["changed"]
    return result


def meters(document):
    return [tuple(row[key] for key in ("dimension", "scope", "unit", "used", "limit")) for row in document["meters"]]


def test_every_key_of_a_record_is_shown(start_pve):
    record = {
        "cores": 16,
        "memory-mib": "unlimited",
        "instances": 2,
        "disk-gib": {"tank": 100, "fast-ssd": 10},
        "swap-mib": 1024,
        "net-rate": 50,
        "cpu-types": {"x86-64-v3": 1},
        "backups": {"total": 5, "per-guest": 2},
        "nodes": {"node-1": {"memory-mib": 4096, "pci": {"big-gpu": 1}}},
        "per-guest": {"disk-gib": 40},
        "running": {"cores": 4},
        "allowed-nodes": ["node-1"],
        "vmid-range": [100, 199],
        "expires": "2999-01-01",
        "access": "gated",
    }
    hardware = {"cpu": "x86-64-v3", "hostpci0": "mapping=big-gpu", "net0": "virtio,bridge=vmbr0,rate=12.5"}
    web = {"name": "web", "description": "<b>é</b>", "cores": 4, "memory": 2048, **hardware}
    guests = [
        guest(100, node="node-1", status="running", scsi0="tank:vm-100-disk-0,size=8704M", **web),
        guest(101, node="node-1", kind="lxc", hostname="db", cores=1, rootfs="tank:subvol-101-disk-0,size=2G"),
    ]
    backup = {"local:backup/vzdump-qemu-100-2026_01_01-00_00_00.vma.zst": GIB}
    pve = start_pve(state_with({ALICE: record}, guests=guests, nodes={"node-1": {}}, volumes=backup))
    alice = info(pve)["users"][ALICE]

    assert (alice["pool"], alice["over_quota"], alice["error"]) == ("uq-alice", False, None)
    assert alice["limits"] == {
        **{key.replace("-", "_"): value for key, value in record.items()},
        "backups": {"total": 5, "per_guest": 2},
        "nodes": {"node-1": {"memory_mib": 4096, "pci": {"big-gpu": 1}}},
        "per_guest": {"disk_gib": 40},
    }
    assert meters(alice) == [
        ("cores", "total", "", 5, 16),
        ("memory", "total", "MiB", 2560, "unlimited"),
        ("instances", "total", "", 2, 2),
        ("disk.fast-ssd", "total", "GiB", 0, 10),
        ("disk.tank", "total", "GiB", 10.5, 100),
        ("swap", "total", "MiB", 512, 1024),
        ("net-rate", "total", "MB/s", 12.5, 50),
        ("cpu-types.x86-64-v3", "total", "", 1, 1),
        ("pci.big-gpu", "total", "", 1, "unlimited"),
        ("backups", "total", "", 1, 5),
        ("memory", "node:node-1", "MiB", 2560, 4096),
        ("pci.big-gpu", "node:node-1", "", 1, 1),
        ("disk", "per-guest", "GiB", 8.5, 40),
        ("backups", "per-guest", "", 1, 2),
        ("cores", "running", "", 4, 4),
    ]
    assert alice["usage"]["disk_gib"] == {"tank": 10.5}
    assert alice["usage"]["running"] == {"cores": 4, "memory_mib": 2048, "instances": 1, "pci": {"big-gpu": 1}}
    assert [each["name"] for each in alice["guests"]] == ["web", "db"]
    assert alice["guests"][0] == {
        "id": "100",
        "vmid": 100,
        "name": "web",
        "type": "qemu",
        "node": "node-1",
        "status": "running",
        "comment": "<b>é</b>",
        "usage": {"cores": 4, "memory_mib": 2048, "disk_gib": 8.5},
    }


def test_backups_count_against_a_group_and_not_against_a_record_that_names_none(start_pve):
    backup = {"local:backup/vzdump-qemu-100-2026_01_01-00_00_00.vma.zst": GIB}
    group = {"groups": {"lab": {"members": [ALICE], "backups": 0}}}
    result = info(start_pve(state_with({ALICE: ROOMY}, group, guests=[guest(100)], volumes=backup)))
    alice = result["users"][ALICE]
    assert (alice["over_quota"], alice["usage"]["backups"]) == (False, None)
    assert "backups" not in [row["dimension"] for row in alice["meters"]]
    assert result["groups"]["lab"]["over_quota"]


@pytest.fixture
def pve(start_pve):
    guests = [
        guest(100, cores=2, status="running"),
        guest(200, "uq-bob", "node2", cores=3),
        guest(900, "infrastructure", cores=4, memory=1024, status="running"),
    ]
    group = {"groups": {"lab": {"members": [ALICE, BOB], "cores": 5}}}
    return start_pve(state_with({ALICE: ROOMY, BOB: ROOMY}, group, guests=guests, nodes=NODES))


def test_a_group_adds_up_its_members(pve):
    lab = info(pve)["groups"]["lab"]
    assert (lab["members"], lab["limits"], lab["over_quota"]) == ([ALICE, BOB], {"cores": 5}, False)
    assert meters(lab)[0] == ("cores", "group:lab", "", 5, 5)


def test_a_node_carries_every_running_guest_up_to_its_overbooked_size(pve):
    assert meters(info(pve)["nodes"]["node1"]) == [
        ("cores", "capacity:node1", "", 6, 8),
        ("memory", "capacity:node1", "MiB", 1536, 16384),
    ]
    assert pve.module("cows_host_settings", platform="proxmox", node="node1", cpu_overbooking_factor=2.5)["changed"]
    assert meters(info(pve)["nodes"]["node1"])[0] == ("cores", "capacity:node1", "", 6, 20)


def test_usage_that_cannot_be_read_is_unknown_and_stops_nobody_else(pve):
    pve.cluster.set_online("node2", False)
    result = info(pve)
    assert result["users"][ALICE]["usage"]["cores"] == 2
    for unknown in (result["users"][BOB], result["groups"]["lab"]):
        assert (unknown["usage"], unknown["over_quota"]) == (None, None)
        assert "node2 is offline" in unknown["error"]
        assert {row["used"] for row in unknown["meters"]} == {None}
    assert result["nodes"]["node2"] == {"online": False, "meters": [], "error": "Node node2 is offline"}


def test_an_auditor_who_sees_no_disks_is_told_the_privilege(pve):
    pve.cluster.call("POST", "/access/users", userid="eye@pve", password="long enough")
    pve.cluster.call("PUT", "/access/acl", path="/", roles="PVEAuditor", users="eye@pve")
    login = {"api_user": "eye@pve", "api_password": "long enough", "api_token_id": None, "api_token_secret": None}
    alice = info(pve, **login)["users"][ALICE]
    assert alice["usage"] is None
    assert "VM.Config.Disk" in alice["error"]


@pytest.mark.parametrize("path", ["^/pools$", "^/cluster/resources$"])
def test_a_cluster_that_cannot_be_listed_is_a_failure(pve, path):
    pve.server.faults.append(Fault("html", path=path, times=None))
    result = pve.module("quota_info")
    assert result["failed"]
    assert "not JSON" in result["msg"]


def test_with_users_nobody_else_is_read(pve):
    result = info(pve, users=[ALICE, ALICE, "nobody@pve"])
    assert list(result["users"]) == [ALICE]
    assert [r.path for r in pve.server.requests if "/qemu" in r.path] == ["/nodes/node1/qemu/100/pending"]
    assert result["groups"]["lab"]["usage"] is None
    assert info(pve, users=f"{ALICE}, {BOB}")["groups"]["lab"]["usage"]["cores"] == 5


def test_what_if_judges_by_the_file_and_writes_nothing(pve, tmp_path):
    file = tmp_path / "quotas.yaml"
    file.write_text(yaml.safe_dump({"users": {ALICE: {**ROOMY, "cores": 1}, BOB: {**ROOMY, "cores": 3}}}))
    users = info(pve, policy_file=str(file))["users"]
    assert {user: each["over_quota"] for user, each in users.items()} == {ALICE: True, BOB: False}
    assert not info(pve)["users"][ALICE]["over_quota"]
    assert pve.writes == []

    file.write_text("users: {alice@ldap: {coers: 1}}")
    assert "coers" in pve.module("quota_info", policy_file=str(file))["msg"]


def test_a_policy_file_is_refused_on_podman():
    assert "for Proxmox" in run_module("quota_info", {"platform": "podman", "policy_file": "quotas.yaml"})["msg"]


@pytest.mark.parametrize("count", [4, 24])
def test_one_request_for_each_guest_and_for_each_storage_on_a_node(start_pve, count):
    users = {f"u{n}@ldap": {**ROOMY, "private-disk-gib": 9, "running": {"cores": 9}} for n in range(count)}
    guests = [
        guest(vmid, f"uq-u{n}", f"node{vmid % 2 + 1}", status="running", scsi0=f"uq-u{n}:vm-{vmid}-disk-0,size=1G")
        for n in range(count)
        for vmid in range(100 + 3 * n, 103 + 3 * n)
    ]
    storages = {"tank": {}, **{f"uq-u{n}": {"type": "zfspool", "total_gib": 9} for n in range(count)}}
    policy = {"private-storage": {"parent": "tank"}}
    pve = start_pve(state_with(users, policy, guests=guests, nodes=NODES, storages=storages))
    assert all(user["usage"]["instances"] == 3 for user in info(pve)["users"].values())
    requests = Counter((request.path, str(request.params)) for request in pve.server.requests)
    assert set(requests.values()) == {1}
    assert len(requests) == len(guests) + len(storages) * len(NODES) + 2 * len(NODES) + 11
