"""Provisioning does no harm: to other people's grants, to administrators, to data, and to user.cfg."""

import pytest

from tests.pvesim import Cluster
from tests.support.provisioning import PRIVATE, QUOTA, Site, guest, policy

ALICE, BOB = "alice@ldap", "bob@ldap"
WITH_STORAGE = {**PRIVATE, "users": {ALICE: {}}}
MIB = 2**20


def test_only_our_own_grants_are_revoked():
    theirs = [
        {"path": "/vms/500", "user": ALICE, "role": "PVEVMUser"},
        {"path": "/pool/uq-alice", "user": "tutor@pve", "role": "UQ-VMUser"},
        {"path": "/storage/other", "group": "lab", "role": "UQ-Storage"},
    ]
    site = Site({"roles": {"UQ-VMUser": ["VM.Audit"], "UQ-Storage": ["Datastore.Audit"]}, "acl": theirs})
    before = site.acl
    site.provision(user=ALICE, quota={**QUOTA, "allowed-bridges": ["vmbr0"], "templates": [9000]})

    site.provision(policy={"users": {ALICE: {**QUOTA, "access": "gated"}}}, exclusive=True)
    assert site.acl == before | {(ALICE, "UQ-Gated", "/pool/uq-alice", 0)}

    result = site.provision(user=ALICE, state="absent")
    assert site.acl == before
    assert "tutor@pve has the role UQ-VMUser on it" in result["warnings"][0]


def test_edited_roles_and_grants_are_fixed():
    site = Site()
    site.provision(policy=policy(ALICE))
    clean = site.state
    site.cluster.call("PUT", "/access/roles/UQ-VMUser", privs="Pool.Allocate", append=1)
    site.cluster.call("PUT", "/access/acl", path="/pool/uq-alice", users=ALICE, roles="UQ-VMUser", propagate=1)
    site.cluster.call("PUT", "/access/acl", path="/vms", users=ALICE, roles="UQ-VMUser")
    result = site.provision(policy=policy(ALICE))
    assert site.state == clean
    assert result["changes"]["cluster"] == ["fix role UQ-VMUser: -Pool.Allocate"]


@pytest.mark.parametrize(
    "entry",
    [
        {"path": "/", "user": ALICE, "role": "Administrator"},
        {"path": "/", "group": "staff", "role": "PVEAdmin"},
        {"path": "/pool/uq-alice", "group": "staff", "role": "PVEPoolAdmin", "propagate": 0},
    ],
)
def test_a_grant_that_would_reduce_privileges_is_skipped(entry):
    site = Site({"groups": {"staff": [ALICE]}, "acl": [entry]})
    had = site.privileges(ALICE, "/pool/uq-alice")

    (warning,) = site.provision(policy=policy(ALICE, BOB))["warnings"]

    assert site.privileges(ALICE, "/pool/uq-alice") == had
    assert warning.startswith("alice@ldap: skipped UQ-VMUser on /pool/uq-alice")
    assert entry["role"] in warning
    assert site.published.record(ALICE)
    assert len(site.grants(BOB)) == 2

    # The fix that the warning names.
    site.cluster.call("PUT", "/access/acl", path="/pool/uq-alice", users=ALICE, roles=entry["role"])
    site.provision(policy=policy(ALICE, BOB))
    assert site.privileges(ALICE, "/pool/uq-alice") >= had | {"VM.Allocate"}


def test_a_grant_that_exists_stays_and_root_gets_none():
    site = Site()
    site.provision(policy=policy(ALICE, "root@pam"))
    site.cluster.call("PUT", "/access/acl", path="/", users=ALICE, roles="PVEAuditor")
    result = site.provision(policy=policy(ALICE, "root@pam"))
    assert not result["changed"]
    assert [warning.split(":")[0] for warning in result["warnings"]] == ["root@pam"]


def test_users_are_created_without_a_password_and_never_deleted():
    site = Site()
    site.provision(policy=policy("carol@pve"))
    assert ("POST", "/access/users", {"userid": "carol@pve", "comment": "Created by userquota"}) in site.writes
    site.provision(policy=policy(BOB), exclusive=True)
    site.provision(policy=policy(BOB), state="absent")
    assert site.users == {"root@pam", "carol@pve", BOB}
    assert (site.pools.keys(), site.acl) == ({"uq", "uq/holds"}, set())


def test_without_create_users_a_missing_user_gets_a_record_and_a_warning():
    site = Site({"users": {BOB: {}}})
    (warning,) = site.provision(policy=policy(ALICE, BOB), create_users=False)["warnings"]
    assert warning.startswith("alice@ldap does not exist")
    assert (ALICE in site.users, site.grants(ALICE), len(site.grants(BOB))) == (False, set(), 2)
    assert site.published.record(ALICE)


def test_absent_removes_what_is_ours_and_empty():
    site = Site()
    site.provision(policy=WITH_STORAGE)
    result = site.provision(users=[ALICE], state="absent")
    assert "uq-alice" not in {*site.pools, *site.storages}
    assert result["freed_datasets"] == [{"node": "node1", "parent": "tank/users", "names": {ALICE: "uq-alice"}}]
    again = site.provision(users=[ALICE, "alcie@ldap"], state="absent")
    assert not again["changed"]
    assert [warning.split()[0] for warning in again["warnings"]] == ["alcie@ldap"]


def test_absent_keeps_guests_and_volumes():
    site = Site()
    site.provision(policy=WITH_STORAGE)
    site.cluster.call("POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice", scsi0="uq-alice:1")
    site.cluster.finish_tasks()

    result = site.provision(user=ALICE, state="absent")

    assert (site.published.record(ALICE), site.grants(ALICE), result["freed_datasets"]) == (None, set(), [])
    assert [member["vmid"] for member in site.get("/pools/uq-alice")["members"]] == [100]
    assert len(site.get("/nodes/node1/storage/uq-alice/content")) == 1
    assert "uq-alice:vm-100-disk-0 on node1" in result["warnings"][0]
    assert "qemu/100" in result["warnings"][1]


@pytest.fixture
def left_behind():
    site = Site()
    site.provision(policy=WITH_STORAGE)
    site.cluster.call("POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice", scsi0="uq-alice:1")
    site.cluster.finish_tasks()
    site.provision(user=ALICE, state="absent")
    return site


def test_offboarding_again_finishes_once_the_guests_have_gone(left_behind):
    site = left_behind
    again = site.provision(user=ALICE, state="absent")
    assert (site.writes, "offboard alice@ldap again" in again["warnings"][0]) == ([], True)
    site.cluster.call("DELETE", "/nodes/node1/qemu/100")
    site.cluster.finish_tasks()
    assert site.provision(policy=policy(BOB), exclusive=True)["warnings"] == []
    assert "uq-alice" in site.pools

    result = site.provision(user=ALICE, state="absent")

    assert "uq-alice" not in {*site.pools, *site.storages}
    assert result["freed_datasets"] == [{"node": "node1", "parent": "tank/users", "names": {ALICE: "uq-alice"}}]
    assert list(result["changes"]) == [ALICE]


def test_what_was_left_behind_goes_to_nobody_but_its_user(left_behind):
    assert "kept for what alice@ldap left behind" in left_behind.refusal(user="alice@pve", quota=QUOTA)
    left_behind.provision(user=ALICE, quota=QUOTA)
    assert left_behind.published.created("uq-alice") == {"pool", "storage"}
    assert left_behind.published.kept == {}


def test_nested_pools_come_and_go_in_one_run():
    site = Site()
    document = {"users": {ALICE: {"pool": "lab"}, BOB: {"pool": "lab/bob"}, "carol@ldap": {"pool": "lab/bob/carol"}}}
    document["defaults"] = QUOTA
    assert [site.provision(policy=document)["changed"] for _run in range(2)] == [True, False]
    assert "VM.Allocate" in site.privileges(BOB, "/pool/lab/bob")
    assert site.privileges(ALICE, "/pool/lab/bob") == set()
    assert site.provision(policy=document, state="absent")["warnings"] == []
    assert site.pools.keys() == {"uq", "uq/holds"}


@pytest.mark.parametrize("user", [ALICE, BOB])
def test_a_vacated_pool_stays_for_a_new_pool_inside_it(user):
    site = Site()
    site.provision(user=ALICE, quota={"pool": "lab"})
    arguments = {"policy": {"users": {user: {"pool": "lab/inner"}}}, "exclusive": True}
    assert [site.provision(**arguments)["changed"] for _run in range(2)] == [True, False]
    assert site.published.owners == {"lab/inner": user}


def test_absent_keeps_what_it_did_not_make_and_an_administrators_text():
    site = Site({"pools": {"uq-alice": ""}, "storages": {"uq-alice": {"type": "zfspool", "pool": "tank/uq-alice"}}})
    document = {"users": {ALICE: {"disk-gib": {"uq-alice": 5}}, BOB: {}}}
    site.provision(policy=document)
    site.cluster.call("PUT", "/pools", poolid="uq-bob", comment=f"Room 4 {site.pools['uq-bob']}")
    site.provision(user=BOB, quota=QUOTA)
    site.provision(policy=document, state="absent")
    assert (site.pools["uq-alice"], site.pools["uq-bob"]) == ("", "Room 4")
    assert "uq-alice" in site.storages


def test_a_storage_that_cannot_be_seen_in_full_is_kept():
    site = Site({"nodes": {"node1": {}, "node2": {}}})
    site.provision(policy=WITH_STORAGE)
    site.cluster.set_online("node2", False)
    (warning,) = site.provision(user=ALICE, state="absent")["warnings"]
    assert "node2 is offline" in warning
    assert ("uq-alice" in site.storages, site.grants(ALICE), site.published.record(ALICE)) == (True, set(), None)


def test_a_volume_that_the_account_cannot_see_keeps_its_storage():
    seeing = ["Sys.Audit", "Pool.Audit", "Datastore.Audit", "VM.Audit", "VM.Config.Disk"]
    site = Site(
        {
            "roles": {"Offboard": [*seeing, "Permissions.Modify", "Pool.Allocate"]},
            "acl": [
                {"path": "/", "user": "ops@pve", "role": "Offboard"},
                {"path": "/vms/100", "user": "ops@pve", "role": "NoAccess"},
            ],
        }
    )
    site.provision(policy=WITH_STORAGE)
    site.cluster.call("POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice", scsi0="uq-alice:1")
    site.cluster.finish_tasks()
    result = site.provision(user=ALICE, state="absent", client=site.client("ops@pve"))
    assert "Datastore.Allocate" in result["warnings"][0]
    assert "uq-alice" in site.pools.keys() & site.storages.keys()


def test_a_pool_is_kept_while_a_guest_may_be_on_its_way_to_it():
    site = Site(cluster=Cluster({"guests": [guest(9000, None, cores=1)]}, task_seconds=60))
    site.provision(policy=policy(ALICE))
    site.cluster.call("POST", "/nodes/node1/qemu/9000/clone", newid=100, pool="uq-alice", full=1)
    site.provision(user=ALICE, state="absent")
    site.cluster.finish_tasks()
    assert [member["vmid"] for member in site.get("/pools/uq-alice")["members"]] == [100]


def test_an_offboarded_admin_is_not_left_unlimited():
    site = Site()
    site.provision(policy=policy(ALICE, admins=[ALICE, "root@pam"]))
    site.provision(user=ALICE, state="absent")
    assert site.published.admins == ("root@pam",)


def test_a_changed_pool_takes_the_record_and_grants_along():
    site = Site({"guests": [guest(100, "uq-alice")]})
    site.provision(policy=policy(ALICE))
    (warning,) = site.provision(user=ALICE, quota={"pool": "lab"})["warnings"]
    assert (site.published.record(ALICE).pool, site.grants(ALICE)) == ("lab", {("UQ-VMUser", "/pool/lab")})
    assert "qemu/100" in warning


def test_exclusive_is_off_by_default_and_needs_a_policy_with_users():
    site = Site()
    site.provision(policy=policy(ALICE))
    site.provision(policy=policy(BOB))
    assert set(site.published.users) == {ALICE, BOB}
    assert "whole policy" in site.refusal(user=BOB, quota=QUOTA, exclusive=True)
    assert "state=absent" in site.refusal(policy=policy(BOB), exclusive=True, state="absent")
    assert "no users" in site.refusal(policy={"users": {}}, exclusive=True)


@pytest.mark.parametrize(
    ("user", "quota", "words"),
    [
        ("alice@pve", {}, "uq-alice holds the record of alice@ldap"),
        (BOB, {"pool": "uq-alice"}, "uq-alice holds the record of alice@ldap"),
        (BOB, {"vmid-range": [1099, 1200]}, "overlaps the range of alice@ldap"),
        (BOB, {"vmid-range": [900, 1000]}, "overlaps the range of bob@ldap"),
        (BOB, {"disk-gib": {"uq-alice": 1}}, "private storage of alice@ldap"),
    ],
)
def test_a_record_must_agree_with_those_already_published(user, quota, words):
    site = Site()
    site.provision(policy={**PRIVATE, "users": {ALICE: {"vmid-range": [1000, 1099]}}})
    assert words in site.refusal(user=user, quota=quota)


def test_the_range_of_a_user_who_leaves_is_free():
    site = Site()
    site.provision(user=ALICE, quota={"vmid-range": [1000, 1099]})
    assert site.provision(policy={"users": {BOB: {"vmid-range": [1000, 1099]}}}, exclusive=True)["changed"]


def test_somebody_elses_storage_is_not_taken_for_a_private_one():
    site = Site({"storages": {"uq-alice": {"type": "zfspool", "pool": "tank"}}})
    assert "exists on tank, not on the dataset tank/users/uq-alice" in site.refusal(policy=WITH_STORAGE)


def test_a_storage_left_behind_is_not_granted_until_a_node_says_that_the_dataset_is_the_users():
    site = Site({"storages": {"uq-alice": {"pool": "tank/users/uq-alice", "type": "zfspool", "nodes": "node1"}}})
    for reports in ({}, {"node1": []}):
        site.provision(policy=WITH_STORAGE, dataset_nodes=reports)
        assert site.grants(ALICE) == {("UQ-VMUser", "/pool/uq-alice")}
        assert site.published.created("uq-alice") == {"pool"}


@pytest.mark.parametrize(
    "arguments",
    [{"policy": policy(ALICE)}, {"user": ALICE, "state": "absent"}, {"policy": policy(BOB), "exclusive": True}],
)
@pytest.mark.parametrize("pool", ["uq", "uq-alice"])
def test_a_newer_format_is_never_overwritten(arguments, pool):
    site = Site()
    site.provision(policy=policy(ALICE))
    site.cluster.call("PUT", "/pools", poolid=pool, comment=site.pools[pool].replace("userquota/3", "userquota/4"))
    assert "upgrade userquota.core" in site.refusal(**arguments)
    assert site.provision(user="carol@ldap", quota=QUOTA)["changed"]


def test_damaged_lines_are_fixed():
    site = Site()
    site.provision(policy=policy(ALICE, admins=["root@pam"]))
    for pool in ("uq", "uq-alice"):
        site.cluster.call("PUT", "/pools", poolid=pool, comment=f"Mine\n{site.pools[pool][:-5]}")
    site.provision(policy=policy(ALICE, admins=["root@pam"]))
    assert (site.published.admins, site.published.record(ALICE).document["cores"]) == (("root@pam",), 4)
    assert site.pools["uq-alice"].startswith("Mine\n")


def test_user_cfg_is_not_filled_but_can_always_shrink():
    site = Site({"pools": {"notes": "x" * int(0.89 * MIB)}})
    site.provision(policy=policy(ALICE, BOB))
    crowd = policy(*(f"student{number}@ldap" for number in range(100)))
    assert "90% of its 1 MiB" in site.refusal(policy=crowd)
    assert "90% of its 1 MiB" in site.refusal(policy=crowd, check_mode=True)

    site.cluster.call("PUT", "/pools", poolid="notes", comment="x" * int(0.95 * MIB))
    assert "user.cfg" in site.refusal(user="carol@ldap", quota=QUOTA)
    assert not site.provision(policy=policy(ALICE, BOB))["changed"]
    assert site.provision(policy=policy("carol@ldap"), exclusive=True)["changed"]
    assert site.provision(user="carol@ldap", quota={"cores": 1})["changed"]
    assert site.provision(user="carol@ldap", state="absent")["changed"]


def test_the_order_is_revocations_storage_pool_grants_record():
    site = Site()
    site.provision(policy=policy(ALICE))
    site.provision(policy={**PRIVATE, "users": {ALICE: {}, BOB: {}}})
    order = [(method, path, "delete" in params) for method, path, params in site.writes]
    assert list(dict.fromkeys(order)) == [
        ("PUT", "/access/acl", True),
        ("POST", "/storage", False),
        ("POST", "/access/users", False),
        ("POST", "/pools", False),
        ("PUT", "/access/acl", False),
        ("PUT", "/pools", False),
    ]


READING = ["Sys.Audit", "Pool.Audit", "Datastore.Audit", "VM.Audit", "SDN.Audit"]
WRITING = [
    "Sys.Modify",
    "User.Modify",
    "Realm.AllocateUser",
    "Pool.Allocate",
    "Permissions.Modify",
    "Datastore.Allocate",
]
EVERYTHING = {**PRIVATE, "users": {ALICE: {"allowed-bridges": ["vmbr0"]}}}


def operator(privileges):
    return Site({"roles": {"Operator": privileges}, "acl": [{"path": "/", "user": "ops@pve", "role": "Operator"}]})


@pytest.mark.parametrize("lacking", READING + WRITING)
def test_a_missing_privilege_is_named_before_anything_is_written(lacking):
    site = operator([privilege for privilege in READING + WRITING if privilege != lacking])
    assert f"lacks {lacking} on" in site.refusal(policy=EVERYTHING, client=site.client("ops@pve"))


def test_the_documented_privileges_are_enough():
    site = operator(READING)
    assert site.provision(policy=EVERYTHING, client=site.client("ops@pve"), check_mode=True)["changed"]
    site = operator([*READING, *WRITING, "VM.Config.Disk"])
    site.provision(policy=EVERYTHING, client=site.client("ops@pve"))
    assert site.provision(user=ALICE, state="absent", client=site.client("ops@pve"))["warnings"] == []
