import json
from collections import Counter

import pytest

from tests.pvesim import Cluster
from tests.support.lab import ALICE, GIB, ROOMY, check, guest, state_with, usage_of
from tests.support.reference import reference

CASES = json.loads(reference("cases/guest-configs.json").read_text())


def usage(guests, record=ROOMY, **state):
    return usage_of(Cluster(state_with({ALICE: record}, guests=guests, **state)))


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_a_real_config_gives_its_expected_usage(case, start_pve):
    vmid = 7000 + int((case["config"].get("name") or case["config"]["hostname"]).removeprefix("case-"))
    expected = case["expect"]
    pve = start_pve(
        state_with(
            {ALICE: ROOMY},
            nodes={"node1": {"cpus": 48}},
            storages={"tank": {"type": "zfspool", "total_gib": 700}},
            guests=[guest(vmid, kind=case["type"], **case["config"])],
            volumes=case["volumes"],
        )
    )
    used = check(pve, resources={"instances": 1})["usage"]
    assert used["instances"] == 1
    assert used["cores"] == (48 if expected["cores"] == "unbounded" else expected["cores"])
    assert used["memory_mib"] == expected["memory_mib"]
    disks = Counter({name: 700 * GIB if size == "unbounded" else size for name, size in expected["disk_bytes"].items()})
    for volid, size in case["volumes"].items():  # the samples' figures leave out the saved RAM of snapshots
        if "-state-" in volid and volid != case["config"].get("vmstate"):
            disks[volid.partition(":")[0]] += size
    assert used["disk_gib"] == {storage: size / GIB for storage, size in disks.items()}


def test_the_storage_says_how_large_a_volume_is():
    container = guest(100, kind="lxc", cores=1, rootfs="tank:subvol-100-disk-0,size=1M")
    assert usage([container], volumes={"tank:subvol-100-disk-0": 2 * GIB})["disk_gib"] == {"tank": 2}


def test_a_volume_counts_once_however_it_is_hidden_or_shared():
    guests = [
        guest(100, scsi0="tank:vm-100-disk-0,size=1G,media=cdrom"),
        guest(101, scsi0="tank:vm-100-disk-0,size=1G", unused0="tank:vm-101-disk-0"),
        guest(102, pool="uq-bob", scsi0="tank:vm-102-disk-0,size=64G"),
    ]
    volumes = {"tank:vm-101-disk-0": 2 * GIB, "tank:vm-100-disk-9": 4 * GIB, "tank:vm-999-disk-0": 32 * GIB}
    assert usage(guests, volumes=volumes)["disk_gib"] == {"tank": 7}


def test_on_a_private_storage_every_volume_counts():
    volumes = {"uq-alice:vm-999-disk-0": GIB, "uq-alice:vm-100-disk-0": 2 * GIB, "uq-alice:vm-100-state-a": 4 * GIB}
    assert usage([guest(100)], {"disk-gib": {"uq-alice": 10}}, volumes=volumes)["disk_gib"] == {"uq-alice": 7}


@pytest.mark.parametrize(
    ("pending", "cores", "memory"),
    [
        ({"cores": 8, "memory": 1024}, 16, 2048),
        ({"cores": 1, "memory": 4096}, 8, 4096),
        ({"delete": "sockets"}, 8, 2048),
    ],
)
def test_the_larger_of_the_current_and_the_pending_value_counts(pending, cores, memory):
    used = usage([guest(100, status="running", cores=4, sockets=2, memory=2048, pending=pending)])
    assert (used["cores"], used["memory_mib"]) == (cores, memory)


def test_usage_is_split_by_node_and_by_what_runs():
    used = usage([guest(100, cores=1), guest(101, node="node2", status="running", cores=2)])
    assert (used["cores"], used["running"]["cores"]) == (3, 2)
    assert {node: part["cores"] for node, part in used["nodes"].items()} == {"node1": 1, "node2": 2}


def test_a_nic_without_a_rate_is_charged_the_whole_limit():
    guests = [guest(100, net0="virtio,bridge=vmbr0,rate=1.5", net1="virtio,bridge=vmbr0")]
    assert usage(guests, {"net-rate": 10})["net_rate"] == 11.5
    assert usage(guests)["net_rate"] == 1.5
