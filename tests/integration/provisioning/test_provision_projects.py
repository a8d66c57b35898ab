"""Provisioning and offboarding projects, and whose grants follow from which accounts."""

from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import record_line
from tests.pvesim import Cluster
from tests.support.provisioning import PRIVATE, QUOTA, Site, guest, policy

ALICE, BOB, CAROL = "alice@ldap", "bob@ldap", "carol@ldap"
LAB = "project lab"
FULL = {**QUOTA, "allowed-bridges": ["vmbr0"], "templates": [9000], "media-storages": ["local"]}
SHARED = {
    ("UQ-Storage", "/storage/tank"),
    ("UQ-Media", "/storage/local"),
    ("UQ-Net", "/sdn/zones/localnetwork/vmbr0"),
    ("UQ-Template", "/vms/9000"),
}
IN_LAB = {("UQ-VMUser", "/pool/uq-lab"), *SHARED}
OWN = {("UQ-VMUser", "/pool/uq-alice"), ("UQ-Storage", "/storage/tank")}


def lab(*members, groups=(), **more):
    return {"name": "labs", "projects": {"lab": {**FULL, "members": members, "member-groups": groups, **more}}}


def grant(site, path, role, **who):
    site.cluster.call("PUT", "/access/acl", path=path, roles=role, **who)


def test_members_and_member_groups_get_a_users_grants_and_need_no_record():
    site = Site({"groups": {"vision": [BOB]}, "users": {CAROL: {}}})
    result = site.provision(policy=lab(ALICE, groups=["vision"]))
    assert (result["pools"], result["warnings"]) == ({LAB: "uq-lab"}, [])
    assert result["changes"].keys() == {"cluster", LAB, ALICE, "@vision"}
    assert (site.grants(ALICE), site.grants("vision"), list(site.published.accounts)) == (IN_LAB, IN_LAB, [LAB])

    site.cluster.call("PUT", f"/access/users/{CAROL}", groups="vision")
    assert "VM.Allocate" in site.privileges(CAROL, "/pool/uq-lab")
    assert not site.provision(policy=lab(ALICE, groups=["vision"]))["changed"]
    assert len(site.requests) <= 11


def test_a_persons_grants_are_the_union_whichever_policy_runs():
    site = Site()
    site.provision(policy=policy(ALICE))
    site.provision(policy=lab(ALICE))
    for document in (policy(ALICE), lab(ALICE)):
        assert not site.provision(policy=document, exclusive=True)["changed"]
    assert site.grants(ALICE) == OWN | IN_LAB

    (warning,) = site.provision(user=ALICE, state="absent")["warnings"]
    assert (site.grants(ALICE), "`members` of project lab" in warning) == (IN_LAB, True)
    site.provision(policy=policy(ALICE))
    site.provision(policy=lab(BOB))
    assert site.grants(ALICE) == OWN


def test_a_users_own_grant_never_hides_their_groups():
    site = Site({"groups": {"vision": [ALICE]}, "storages": {"tank": {}, "other": {}}})
    own = {"users": {ALICE: {"disk-gib": {"other": 1}, "media-storages": ["tank"]}}}
    site.provision(policy=own)
    site.provision(policy=lab(groups=["vision"]))
    assert site.privileges(ALICE, "/storage/tank") == {"Datastore.AllocateSpace", "Datastore.Audit"}
    again = site.provision(policy=own)
    assert (again["changed"], again["warnings"]) == (False, [])
    site.provision(projects=["lab"], state="absent")
    assert site.privileges(ALICE, "/storage/tank") == {"Datastore.Audit"}


@pytest.mark.parametrize("before", [lab(ALICE, BOB), lab(BOB, groups=["vision"])], ids=["member", "member group"])
def test_removing_a_member_removes_their_access_and_no_guest(before):
    site = Site({"groups": {"vision": [ALICE, BOB]}, "guests": [guest(100, "uq-lab"), guest(101, "uq-lab")]})
    site.provision(policy=before)
    grant(site, "/vms/100", "UQ-VMUser", users=ALICE)
    grant(site, "/vms/101", "PVETemplateUser", users=f"{ALICE},{BOB}")
    site.cluster.call("POST", f"/access/users/{ALICE}/token/own")
    site.cluster.call("POST", "/access/users", userid=CAROL)
    grant(site, "/vms/101", "PVETemplateUser", tokens=f"{ALICE}!own", users=CAROL)

    (warning,) = site.provision(policy=lab(BOB))["warnings"]

    assert (site.grants(ALICE), site.grants("vision")) == (set(), set())
    assert {holder for holder, _role, path, _flag in site.acl if path == "/vms/101"} == {BOB, CAROL}
    assert warning.endswith("pveum acl delete /vms/101 --roles PVETemplateUser --users carol@ldap")
    assert site.grants(BOB) >= IN_LAB
    assert len(site.get("/pools/uq-lab")["members"]) == 2


def test_grants_that_a_damaged_record_may_call_for_are_kept():
    site = Site()
    site.provision(policy=policy(ALICE))
    site.provision(policy=lab(ALICE, BOB))
    site.cluster.call("PUT", "/pools", poolid="uq-lab", comment=site.pools["uq-lab"].replace('"cores":4', '"cores":'))
    (warning,) = site.provision(user=ALICE, state="absent")["warnings"]
    assert (site.grants(ALICE), "project lab cannot be read" in warning) == (IN_LAB, True)
    site.provision(policy=lab(BOB))
    assert (site.grants(ALICE), site.grants(BOB)) == (set(), IN_LAB)


def test_a_project_has_private_storage_and_is_offboarded_like_a_user():
    site = Site({"groups": {"vision": [BOB]}})
    document = {**PRIVATE, "projects": {"lab": {"members": [ALICE], "member-groups": ["vision"]}}}
    datasets = site.provision(policy=document, dataset_nodes={"node1": [LAB]})["datasets"]
    assert (datasets["users"], datasets["names"]) == ({LAB: 10}, {LAB: "uq-lab"})
    assert (
        site.grants("vision")
        == site.grants(ALICE)
        == {("UQ-VMUser", "/pool/uq-lab"), ("UQ-Storage", "/storage/uq-lab")}
    )

    result = site.provision(projects=["lab", "lba"], state="absent")

    assert result["freed_datasets"] == [{"node": "node1", "parent": "tank/users", "names": {LAB: "uq-lab"}}]
    assert (site.acl, site.pools.keys(), ALICE in site.users) == (set(), {"uq", "uq/holds"}, True)
    assert result["warnings"] == ["project lba has no record; is the name spelled right?"]


def test_a_project_must_agree_with_the_published_records():
    site = Site()
    site.provision(user=ALICE, quota={"vmid-range": [1000, 1099]})
    assert "projects.lab.vmid-range: overlaps" in site.refusal(policy=lab(**{"vmid-range": [1050, 1100]}))
    assert "projects.lab.pool: uq-alice holds" in site.refusal(policy=lab(pool="uq-alice"))


def test_a_group_grant_that_would_reduce_a_member_is_skipped():
    admin = {"path": "/", "user": ALICE, "role": "Administrator"}
    site = Site({"groups": {"vision": [ALICE, BOB, "root@pam"]}, "acl": [admin]})
    (warning,) = site.provision(policy=lab(groups=["vision"]))["warnings"]
    assert (site.grants("vision"), "reduce alice@ldap's privileges" in warning) == (set(), True)
    for _role, path in IN_LAB:
        grant(site, path, "Administrator", users=ALICE)
    assert site.provision(policy=lab(groups=["vision"]))["warnings"] == []
    assert site.grants("vision") == IN_LAB


@pytest.mark.parametrize("document", [{"users": {ALICE: {**FULL, "pool": "uq-lab"}}}, lab(groups=["staff"])])
def test_an_auditor_gets_every_grant_and_loses_nothing_that_matters(document):
    site = Site({"groups": {"staff": [ALICE]}, "acl": [{"path": "/", "group": "staff", "role": "PVEAuditor"}]})
    assert site.provision(policy=document)["warnings"] == []
    assert site.grants(ALICE) | site.grants("staff") >= IN_LAB
    assert {"SDN.Audit", "SDN.Use"} <= site.privileges(ALICE, "/sdn/zones/localnetwork/vmbr0")
    assert {"VM.Clone", "VM.GuestAgent.Audit"} <= site.privileges(ALICE, "/vms/9000")
    assert not site.provision(policy=document)["changed"]

    site.cluster.call("PUT", "/access/acl", path="/", groups="staff", roles="PVEAuditor", delete=1)
    site.provision(policy=document)
    assert site.grants(ALICE) | site.grants("staff") == IN_LAB


@pytest.mark.parametrize("role", ["PVESDNUser", "PVESDNAdmin"])
def test_someone_who_can_use_the_zone_gets_no_warning(role):
    site = Site({"acl": [{"path": "/sdn/zones/localnetwork", "user": ALICE, "role": role}]})
    had = site.privileges(ALICE, "/sdn/zones/localnetwork/vmbr0")
    assert site.provision(user=ALICE, quota=FULL)["warnings"] == []
    assert site.privileges(ALICE, "/sdn/zones/localnetwork/vmbr0") == had


@pytest.mark.parametrize(("version", "has"), [("9.2.11", True), ("8.4.1", False)])
def test_users_can_read_the_guest_agent_where_proxmox_has_that_privilege(version, has):
    site = Site({"version": version})
    assert [site.provision(policy=policy(ALICE))["changed"] for _run in range(2)] == [True, False]
    assert ("VM.GuestAgent.Audit" in site.state["roles"]["UQ-VMUser"]) is has


def test_the_mark_of_expiry_is_honoured_until_the_date_moves():
    site = Site({"guests": [guest(100, "uq-lab")]})
    site.provision(policy=lab(ALICE, expires="2020-01-31"))
    grant(site, "/vms/100", "UQ-VMUser", users=ALICE)
    marked = replace(site.published.record(LAB), expired_after=date(2020, 1, 31))
    site.cluster.call("PUT", "/pools", poolid="uq-lab", comment=record_line(marked, ["pool"]))

    site.provision(policy=lab(ALICE, expires="2020-01-31", cores=8))
    assert (site.grants(ALICE), site.published.record(LAB).locked) == ({("UQ-Viewer", "/pool/uq-lab")}, True)
    site.provision(policy=lab(ALICE, expires="2020-02-29"))
    assert (site.grants(ALICE), site.published.record(LAB).locked) == (IN_LAB, False)


@pytest.mark.parametrize(("month", "cap"), [(1, 60), (4, 40), (6, 10)])
def test_the_hard_cap_allows_for_the_highest_sum_of_boosts_still_to_come(month, cap):
    site = Site(cluster=Cluster(clock=datetime(2027, month, 1, tzinfo=UTC).timestamp))
    boosts = [
        {"from": "2027-02-01", "until": "2027-03-15", "private-disk-gib": 20},
        {"from": "2027-03-01", "until": "2027-05-01", "private-disk-gib": 30},
    ]
    result = site.provision(policy={**PRIVATE, "users": {ALICE: {"boosts": boosts}}}, state="checked")
    assert result["datasets"]["users"] == {ALICE: cap}


def test_uploading_is_granted_only_on_request():
    site = Site()
    site.provision(user=ALICE, quota=FULL)
    assert ("UQ-Upload" in site.state["roles"], site.privileges(ALICE, "/storage/local")) == (
        False,
        {"Datastore.Audit"},
    )
    line = site.pools["uq-alice"]

    site.provision(user=ALICE, quota={**FULL, "upload-storages": ["local"]})
    site.provision(policy=lab(ALICE))

    assert site.privileges(ALICE, "/storage/local") == {"Datastore.AllocateTemplate", "Datastore.Audit"}
    assert site.pools["uq-alice"] == line[:-1] + ',"upload-storages":["local"]}'
    site.provision(user=ALICE, quota=FULL)
    assert site.privileges(ALICE, "/storage/local") == {"Datastore.Audit"}


def test_who_left_a_member_group_loses_what_they_granted_themselves():
    site = Site({"groups": {"vision": [ALICE, BOB]}, "guests": [guest(100, "uq-lab")]})
    site.provision(policy=lab(groups=["vision"]))
    site.provision(user=CAROL, quota={"templates": [100]})
    grant(site, "/vms/100", "UQ-VMUser", users=f"{ALICE},{BOB}")
    site.cluster.call("PUT", f"/access/users/{ALICE}", groups="")
    site.provision(policy=lab(groups=["vision"]))
    assert {holder for holder, _role, path, _flag in site.acl if path == "/vms/100"} == {BOB, CAROL}
