"""pve_user_quota: what it makes, what that costs, and how it reports."""

import json

import pytest
import yaml

from ansible_collections.userquota.core.plugins.modules import pve_user_quota
from tests.support.provisioning import PRIVATE, QUOTA, Site, guest, policy

ALICE, BOB = "alice@ldap", "bob@ldap"
TWO_NODES = {"nodes": {"node1": {}, "node2": {}}}
VERSION_0 = """\
version: 0
defaults: {}
users:
  alice@ldap:
    pool: uq-alice
    cores: 16
    memory-mib: 32768
    instances: 8
    disk-gib: {tank: 200}
    nodes:
      node1: {cores: 8}
  bob@ldap: {pool: uq-bob, cores: 4, memory-mib: 8192, instances: 2, disk-gib: {tank: 50}}
"""


def students(tier, count=300):
    shared = {"memory-mib": 4096, "instances": 2, "private-disk-gib": 10, "allowed-bridges": ["vmbr0"]}
    return {
        "private-storage": {"parent": "tank/users", "nodes": ["node1"]},
        "tiers": {"big": {"cores": 8}, "small": {"cores": 2}},
        "defaults": {"tier": tier, **shared},
        "users": {f"s{number:03}@ldap": {} for number in range(count)},
    }


def test_a_policy_file_becomes_users_pools_grants_and_records(start_pve, tmp_path):
    pve = start_pve()
    (tmp_path / "quotas.yaml").write_text(VERSION_0)

    result = pve.module("pve_user_quota", policy_file=str(tmp_path / "quotas.yaml"))

    site = Site(cluster=pve.cluster)
    assert (result["changed"], result["warnings"]) == (True, [])
    assert result["pools"] == {ALICE: "uq-alice", BOB: "uq-bob"}
    assert site.pools.keys() == {"uq", "uq/holds", "uq-alice", "uq-bob"}
    assert site.acl == {
        (ALICE, "UQ-VMUser", "/pool/uq-alice", 0),
        (ALICE, "UQ-Storage", "/storage/tank", 0),
        (BOB, "UQ-VMUser", "/pool/uq-bob", 0),
        (BOB, "UQ-Storage", "/storage/tank", 0),
    }
    assert site.published.record(ALICE).document["nodes"] == {"node1": {"cores": 8}}
    pve.server.requests.clear()
    assert not pve.module("pve_user_quota", policy_file=str(tmp_path / "quotas.yaml"))["changed"]
    assert pve.writes == []


@pytest.mark.parametrize(
    "content",
    [
        VERSION_0.replace("\n", "\r\n").encode(),
        VERSION_0.encode("utf-8-sig"),
        VERSION_0.encode("utf-16"),
        VERSION_0.replace("16", '"16"').replace("memory-mib", "memory_mib").encode(),
    ],
    ids=["crlf", "byte-order mark", "utf-16", "quotes and underscores"],
)
def test_a_file_as_people_save_it_means_the_same(content, tmp_path):
    site = Site()
    site.provision(policy=yaml.safe_load(VERSION_0))
    (tmp_path / "quotas.yaml").write_bytes(content)
    assert not site.provision(policy_file=str(tmp_path / "quotas.yaml"))["changed"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("cores: 16", "coers: 16", "users.alice@ldap.coers"),
        ("cores: 16", "cores: yes", "users.alice@ldap.cores"),
        ("cores: 4", "cores: -4", "users.bob@ldap.cores"),
        ("bob@ldap", "alice@ldap", "line 12"),
    ],
)
def test_a_bad_policy_names_its_place_without_asking_the_cluster(old, new, words, tmp_path):
    site = Site()
    (tmp_path / "quotas.yaml").write_text(VERSION_0.replace(old, new))
    assert words in site.refusal(policy_file=str(tmp_path / "quotas.yaml"))
    assert site.requests == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"user": ALICE}, "`user` with `quota`"),
        ({"users": [ALICE]}, "state=absent only"),
        ({"users": ["alice"], "state": "absent"}, "name@realm"),
        ({"policy": policy("alice@lpad")}, "no realm lpad"),
        ({"user": ALICE, "quota": {"pool": "lab/alice"}}, "the pool lab, which does not exist"),
        ({"policy": {**PRIVATE, "users": {ALICE: {}}}, "dataset_nodes": ["pve9"]}, "no node pve9"),
        ({"policy": {**PRIVATE, "users": {ALICE: {}}}, "dataset_nodes": []}, "pve_nodes"),
        ({"policy": policy(ALICE), "dataset_nodes": "node1"}, "dataset_nodes is a list"),
        ({"policy": policy(ALICE), "offboarding": {"users": [ALICE]}}, "alice@ldap is both in"),
        ({"policy": {"projects": {"lab": {"members": [ALICE]}}}, "offboarding": {"projects": ["lab"]}}, "lab is both"),
    ],
)
def test_bad_arguments_are_refused(arguments, words):
    assert words in Site().refusal(**arguments)


def test_check_mode_shows_the_plan_that_a_run_carries_out():
    site = Site()
    before = site.state
    foreseen = site.provision(policy=policy(ALICE, BOB), check_mode=True, diff=True)
    assert site.state == before
    assert site.provision(policy=policy(ALICE, BOB), diff=True) == foreseen


def test_checked_says_what_is_pending_and_which_datasets_are_needed():
    site = Site(TWO_NODES)
    document = {**PRIVATE, "users": {ALICE: {"pool": "lab", "private-disk-gib": 1.5}}}
    document["private-storage"] = {"parent": "tank/users", "nodes": ["node2"], "headroom-percent": 3}
    result = site.provision(policy=document, state="checked", dataset_nodes=["node1", "node2"])
    assert (result["changed"], result["pending"], site.writes) == (False, True, [])
    assert result["datasets"] == {
        "nodes": ["node2"],
        "parent": "tank/users",
        "users": {ALICE: 1.5},
        "names": {ALICE: "lab"},
        "headroom_percent": 3,
    }


def test_a_new_user_costs_three_writes_and_shared_paths_are_batched():
    site = Site()
    site.provision(policy=policy(ALICE))
    site.provision(policy=policy(ALICE, *(f"s{number}@ldap" for number in range(301))))
    assert len(site.writes) == 3 * 301 + 2 + 2  # the keys that they share, and Alice's line


def test_a_class_of_300_is_cheap_to_keep_and_readable_to_move():
    site = Site({"guests": [guest(100, "uq-s007", cores=4), guest(101, "uq-s008", cores=2)]})
    site.provision(policy=students("big"))

    assert not site.provision(policy=students("big"), exclusive=True, diff=True)["changed"]
    assert site.writes == []
    assert len(site.requests) <= 11  # a login by password makes it 12

    result = site.provision(policy=students("small"), check_mode=True, diff=True)
    heading, _newline, rest = result["diff"]["prepared"].partition("s299@ldap\n")
    assert heading.splitlines()[3].startswith("300 users: s000@ldap, s001@ldap")  # after their old and new shared keys
    assert rest.splitlines() == [
        "    publish on pool <pool>",
        "    ~ cores: 8 -> 2",
        "Over quota under this policy:",
        "    s007@ldap: uses 4 cores, over the limit of 2",
    ]
    assert list(result["over_quota"]) == ["s007@ldap"]
    assert "s007@ldap" in result["warnings"][0]


def test_the_forecast_covers_single_guests_and_shared_budgets():
    site = Site({"guests": [guest(100, "uq-alice", cores=3), guest(101, "uq-bob", cores=2)]})
    site.provision(policy=policy(ALICE, BOB, "idle@ldap"))
    document = policy(ALICE, BOB, "idle@ldap", groups={"lab": {"members": [ALICE, BOB, "idle@ldap"], "cores": 4}})
    document["users"][ALICE] = {**QUOTA, "per-guest": {"cores": 2}}

    over = site.provision(policy=document, check_mode=True)["over_quota"]

    assert over.keys() == {ALICE, "group lab"}
    assert over[ALICE][0].endswith("(guest 100)")
    assert over["group lab"] == ["group lab: uses 5 cores, over the limit of 4"]
    site.provision(policy=document)
    again = site.provision(policy=document, check_mode=True)
    assert (again["changed"], again["over_quota"]) == (False, over)
    assert site.provision(policy=document, diff=True)["over_quota"] == {}


def test_the_headroom_is_published_until_a_policy_with_private_storage_changes_it():
    site = Site()
    place = {"parent": "tank/users", "headroom-percent": 2.5}
    site.provision(policy={**PRIVATE, "private-storage": place, "users": {ALICE: {}}})
    site.provision(user=ALICE, quota={"cores": 1, "disk-gib": {"uq-alice": 10}})
    assert site.published.record(ALICE).headroom_percent == 2.5
    site.provision(policy={**PRIVATE, "users": {ALICE: {}}})
    assert site.published.record(ALICE).headroom_percent == 0


@pytest.mark.parametrize("mark", ["MANIFEST.json", "galaxy.yml"])
def test_a_relative_audit_log_never_lands_in_a_collection(mark, tmp_path, monkeypatch):
    folder = tmp_path / "playbooks"
    folder.mkdir()
    monkeypatch.chdir(folder)
    Site().provision(policy=policy(ALICE), audit_log="mine")
    (tmp_path / mark).touch()
    message = Site().refusal(policy=policy(ALICE), audit_log="astray")
    assert ("audit_log" in message, "run by name" in message, (folder / "astray").exists()) == (True, True, False)
    Site().provision(policy=policy(ALICE), audit_log=str(tmp_path / "absolute"))


def test_usage_is_read_only_when_asked_for_and_may_be_unknown():
    site = Site({**TWO_NODES, "guests": [guest(100, "uq-alice", "node2", cores=4), guest(101, "uq-bob", cores=4)]})
    site.provision(policy=policy(ALICE, BOB))
    assert not any("/qemu/" in path for _method, path, _params in site.requests)
    site.cluster.set_online("node2", False)

    result = site.provision(policy={"users": {ALICE: {"cores": 1}, BOB: {**QUOTA, "cores": 1}}}, diff=True)

    assert list(result["over_quota"]) == [BOB]
    assert "alice@ldap: it is not known" in result["warnings"][0]
    assert site.published.record(ALICE).document["cores"] == 1


def test_each_change_is_logged_with_its_figures(tmp_path):
    site, log = Site(), tmp_path / "audit.jsonl"
    site.provision(policy=policy(ALICE, BOB))
    lower = {"users": {ALICE: {**QUOTA, "cores": 1}, BOB: QUOTA}, "admins": ["root@pam"]}
    for check_mode in (True, False, False):
        site.provision(policy=lower, audit_log=str(log), check_mode=check_mode)

    cluster, alice = map(json.loads, log.read_text().splitlines())
    assert (cluster["user"], cluster["before"], cluster["after"]) == (None, {}, {"admins": ["root@pam"]})
    assert (alice["event"], alice["actor"], alice["verdict"]) == ("policy-change", "root@pam", "applied")
    assert (alice["user"], alice["before"]["cores"], alice["after"]["cores"]) == (ALICE, 4, 1)
    assert "audit_log" in site.refusal(policy=policy(ALICE), audit_log=str(tmp_path / "missing" / "log"))


def test_every_member_of_a_proxmox_group_gets_its_tier():
    site = Site({"groups": {"class": [ALICE, BOB]}})
    document = {"tiers": {"student": QUOTA}, "proxmox-groups": {"class": "student"}}
    assert site.provision(policy=document)["pools"].keys() == {ALICE, BOB}
    site.cluster.call("PUT", f"/access/users/{BOB}", groups="")
    site.provision(policy=document, exclusive=True)
    assert list(site.published.users) == [ALICE]


def test_a_whole_policy_speaks_for_admins_and_its_own_groups():
    site = Site()
    site.provision(policy=policy(ALICE, admins=["ann@pve"], groups={"lab": {"members": [ALICE], "cores": 2}}))
    site.provision(user=BOB, quota=QUOTA)
    assert site.published.admins == ("ann@pve",)

    site.provision(policy=policy(BOB, admins=["ben@pve"], groups={"ci": {"members": [BOB], "cores": 2}}))
    assert site.published.admins == ("ben@pve",)
    assert {group.name for group in site.published.groups} == {"ci", "lab"}

    site.provision(policy=policy(BOB))
    assert [group.name for group in site.published.groups] == ["lab"]
    site.provision(policy=policy(BOB), exclusive=True)
    assert site.published.groups == ()


def test_a_private_storage_is_pinned_to_the_nodes_that_have_its_dataset():
    site = Site(TWO_NODES)
    document = {**PRIVATE, "users": {ALICE: {"disk-gib": {"tank": 5}}, BOB: {}}}

    result = site.provision(policy=document, dataset_nodes={"node1": [ALICE], "node2": []})
    assert site.storages["uq-alice"] == ("tank/users/uq-alice", ["node1"], 0)
    assert "uq-bob" not in site.storages
    assert result["warnings"] == [
        "bob@ldap: no node is known to have the dataset tank/users/uq-bob, so its storage is not set"
    ]
    assert site.grants(ALICE) == {("UQ-VMUser", "/pool/uq-alice"), ("UQ-Storage", "/storage/uq-alice")}

    site.provision(policy=document, dataset_nodes={"node2": [ALICE, BOB]})
    assert site.storages["uq-alice"][1] == ["node1", "node2"], "a node that did not report keeps its storage"
    assert not site.provision(policy=document, dataset_nodes={})["changed"]

    document["private-storage"] = {"parent": "tank/users", "sparse": True}
    site.provision(policy=document, dataset_nodes={"node1": [], "node2": [ALICE, BOB]})
    assert site.storages["uq-alice"] == ("tank/users/uq-alice", ["node2"], 1)


def test_an_unknown_storage_is_one_warning():
    result = Site().provision(policy={"defaults": {"disk-gib": {"tnak": 5}}, "users": {ALICE: {}, BOB: {}}})
    (warning,) = result["warnings"]
    assert "tnak" in warning


def test_the_documented_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quotas.yaml").write_text(VERSION_0)
    site = Site()
    for task in yaml.safe_load(pve_user_quota.EXAMPLES):
        assert site.provision(**task["userquota.core.pve_user_quota"])["changed"]
    assert list(site.published.users) == ["erik@ldap"]
