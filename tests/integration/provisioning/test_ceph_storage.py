"""Private storage on Ceph in provisioning, admission and the audit. tests/system/test_ceph.py has real Ceph."""

import pytest
import yaml

from ansible_collections.userquota.core.plugins.module_utils._hard_caps.ceph_marks import marked_owner, owner_mark
from tests.support.harness import run_module
from tests.support.lab import ALICE, BOB, GIB, check, creation, denied_on, operation, usage_of
from tests.support.pages import code_blocks
from tests.support.provisioning import Site

RECORD = {"cores": 8, "memory-mib": 8192, "instances": 4, "private-disk-gib": 100}
POLICY = {"private-storage": {"type": "ceph"}, "users": {ALICE: RECORD}}
NODES = {"node1": {}, "node2": {}}


def noted(gib):
    return {"rbd": {"userquota.core.owner": "1-alice_40ldap", "userquota.core.quota": str(gib * GIB)}}


@pytest.fixture
def pve(start_pve):
    pve = start_pve({"nodes": NODES})
    Site(cluster=pve.cluster).provision(policy=POLICY)
    pve.cluster.storages.set_ceph_pool("uq-alice", noted(125))
    return pve


def test_the_manuals_policy_orders_pools_and_makes_one_storage_for_all_nodes():
    site, policy = Site({"nodes": NODES}), yaml.safe_load(code_blocks("docs/storage.md", "yaml", "Ceph")[0])
    order = site.provision(policy=policy, state="checked", dataset_nodes=["node2", "node1"])
    assert order["datasets"] == {"nodes": []}
    assert order["ceph_pools"] == {
        "nodes": ["node1", "node2"],
        "users": {ALICE: 200, "project vision-lab": 2000},
        "names": {ALICE: "uq-alice", "project vision-lab": "uq-vision-lab"},
        "headroom_percent": 25,
    }

    result = site.provision(policy=policy, dataset_nodes={"node2": [ALICE]})
    assert site.storages["uq-alice"] == ("uq-alice", [], None)
    assert site.get("/storage/uq-alice")["type"] == "rbd"
    assert ("UQ-Storage", "/storage/uq-alice") in site.grants(ALICE)
    assert "uq-vision-lab" not in site.storages
    assert any("no node is known to have the Ceph pool uq-vision-lab" in each for each in result["warnings"])
    assert not site.provision(policy=policy, dataset_nodes={"node1": [ALICE]})["changed"]

    result = site.provision(users=[ALICE], state="absent")
    assert (result["freed_ceph_pools"], result["freed_datasets"]) == ({ALICE: "uq-alice"}, [])
    assert "uq-alice" not in site.storages


@pytest.mark.parametrize(
    "storage",
    [{"pool": "tank/uq-alice"}, {"type": "rbd", "pool": "vms"}, {"type": "rbd", "pool": "uq-alice", "monhost": "far"}],
)
def test_a_storage_that_lies_elsewhere_is_not_taken_over(storage):
    assert "not on the Ceph pool uq-alice" in Site({"storages": {"uq-alice": storage}}).refusal(policy=POLICY)


def test_admission_counts_a_disk_once_and_reserves_nothing(pve):
    pve.cluster.call("POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice", scsi0="uq-alice:40")
    pve.cluster.call("POST", "/nodes/node2/storage/uq-alice/content", vmid=777, filename="vm-777-disk-0", size="10G")
    assert usage_of(pve.cluster)["disk_gib"] == {"uq-alice": 50}
    pve.cluster.storages.set_ceph_pool("uq-alice", noted(125), stored=124 * GIB)
    assert denied_on(check(pve, request=creation(node="node2", scsi0="uq-alice:50"))) == []
    assert len(denied_on(check(pve, request=creation(scsi0="uq-alice:51")))) == 1

    pve.cluster.storages.set_ceph_pool("uq-alice", noted(125), stored=126 * GIB, full=True)
    denial = check(pve, request=creation(scsi0="uq-alice:1"))
    assert denied_on(denial) == ["disk.uq-alice storage"]
    assert "is full, with 126 GiB stored and room for 125" in denial["msg"]
    assert denied_on(check(pve, request=operation("migrate", target="node2"))) == []


@pytest.mark.parametrize(
    ("metadata", "stored", "full", "expected", "words"),
    [
        (noted(125), 100, False, [], ""),
        (noted(125), 110, False, [("hard_cap_near", "warning")], "110 of 125 GiB"),
        (noted(125), 126, True, [("hard_cap_full", "error")], "raise `private-disk-gib`"),
        (noted(125), 126, False, [("hard_cap_missing", "error")], "has no quota"),
        (noted(0), 1, False, [("hard_cap_missing", "error")], "has no quota"),
        ({"rbd": {}}, 1, False, [("hard_cap_missing", "error")], "has no quota"),
        (noted(50), 1, False, [("hard_cap_differs", "warning")], "a quota of 50 GiB"),
    ],
)
def test_findings(pve, metadata, stored, full, expected, words):
    pve.cluster.storages.set_ceph_pool("uq-alice", metadata, stored * GIB, full)
    found = [each for each in pve.module("quota_info")["findings"] if each["severity"] != "info"]
    assert [(each["code"], each["severity"]) for each in found] == expected
    assert all(each["user"] == ALICE and words in each["message"] for each in found)


def test_the_cap_allows_for_a_boost_to_come_and_the_audit_knows(pve):
    boost = {"from": "2098-01-01", "until": "2098-02-01", "private-disk-gib": 100}
    result = Site(cluster=pve.cluster).provision(policy={**POLICY, "users": {ALICE: {**RECORD, "boosts": [boost]}}})
    assert (result["ceph_pools"]["users"], result["ceph_pools"]["keep_used"]) == ({ALICE: 200}, [ALICE])
    pve.cluster.storages.set_ceph_pool("uq-alice", noted(250))
    assert [each for each in pve.module("quota_info")["findings"] if each["severity"] != "info"] == []


@pytest.mark.parametrize("user", [ALICE, "a_40b", "project x-1.2", "zoë+o'neil@oidc"])
def test_a_mark_gives_its_owner_back(user):
    assert marked_owner(owner_mark(user)) == user


def test_the_first_format_of_the_mark_is_read_and_a_later_one_is_not():
    assert (marked_owner("1-alice_40ldap"), marked_owner("2-alice")) == (ALICE, None)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"names": {BOB: "-p"}}, "not a legal pool name"),
        ({"pg_num": 12}, "power of two"),
        ({"timeout": 0}, "at least 1 second"),
        ({"formerly": {BOB: BOB}}, "`formerly` must be"),
        ({}, "Install ceph-common"),
    ],
)
def test_bad_input_is_refused_before_ceph_is_called(options, words, monkeypatch):
    monkeypatch.setattr("ansible.module_utils.basic.AnsibleModule.get_bin_path", lambda *_: None)
    assert words in run_module("ceph_user_pool", {"users": {BOB: 1}, **options})["msg"]
