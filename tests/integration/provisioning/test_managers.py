"""Managers' grants: given, kept after expiry, accepted by the audit, and taken away."""

from unittest import mock

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.admission.admit import admit
from ansible_collections.userquota.core.plugins.module_utils._pve.admission.question import Question
from ansible_collections.userquota.core.plugins.module_utils._pve.pricing.request import Request
from ansible_collections.userquota.core.plugins.modules import pve_expiry
from tests.support.harness import run_module
from tests.support.lab import ALICE, BOB, creation, guest, operation
from tests.support.provisioning import QUOTA, Site

PROF, TA, OTHER = "prof@ldap", "ta@ldap", "other@ldap"
STAFF = {"managers": [PROF], "manager-groups": ["staff"]}
SHARED = {("UQ-Storage", "/storage/tank")}


def course(*users, name="physics", **keys):
    return {"name": name, "defaults": QUOTA | STAFF | keys, "users": list(users or (ALICE, BOB))}


@pytest.fixture
def site():
    site = Site({"groups": {"staff": [TA]}, "guests": [guest(100, cores=1)]})
    site.provision(policy=course())
    site.provision(policy={"name": "other", "users": {OTHER: QUOTA}})
    return site


def findings(site, **arguments):
    with mock.patch("ansible_collections.userquota.core.plugins.modules.quota_info.connect") as connect:
        connect.return_value = site.client()
        found = run_module("quota_info", arguments)["findings"]
    return [each["message"] for each in found if "no hard cap" not in each["message"]]


def denials(site, actor, request, account=ALICE):
    verdict = admit(site.client(), Question(account, [Request(**request)], actor=actor)).verdict
    return [violation.dimension for violation in verdict.violations]


def test_managers_get_a_members_grants_on_their_own_course_alone(site):
    expected = {("UQ-VMUser", "/pool/uq-alice"), ("UQ-VMUser", "/pool/uq-bob"), *SHARED}

    assert site.grants(PROF) == site.grants("staff") == expected
    assert "VM.Config.CPU" in site.privileges(TA, "/vms/100")
    assert not site.provision(policy=course())["changed"]
    assert findings(site) == []


def test_the_audit_accepts_a_manager_with_a_record_and_an_admin_who_manages(site):
    site.cluster.call("PUT", "/access/acl", path="/", users=PROF, roles="Administrator")
    site.provision(policy={"admins": [PROF], "users": {TA: QUOTA}})

    assert findings(site) == findings(site, users=[TA]) == []


def test_the_audit_reports_a_managers_missing_and_excess_grants(site):
    site.cluster.call("PUT", "/access/acl", path="/pool/uq-bob", users=PROF, roles="UQ-VMUser", delete=1)
    site.cluster.call("PUT", "/access/acl", path="/pool/uq-other", users=PROF, roles="UQ-VMUser")

    text = "\n".join(findings(site))
    assert f"UQ-VMUser on /pool/uq-bob for user {PROF} is missing" in text
    assert f"{PROF}: the role UQ-VMUser on /pool/uq-other lets them create guests outside" in text


def test_a_removed_manager_loses_everything_but_what_another_course_gives(site):
    site.provision(policy=course("cy@ldap", name="maths", **{"manager-groups": []}))
    site.cluster.call("PUT", "/access/acl", path="/vms/100", users=PROF, roles="PVEVMUser")

    site.provision(policy=course(managers=[], **{"manager-groups": []}))

    assert site.grants(PROF) == {("UQ-VMUser", "/pool/uq-cy"), *SHARED}
    assert site.grants("staff") == set()


def test_offboarding_removes_the_managers_grants_and_then_the_pools(site):
    site.provision(state="absent", users=[BOB])
    assert "uq-bob" not in site.pools
    assert site.grants(PROF) == {("UQ-VMUser", "/pool/uq-alice"), *SHARED}

    site.provision(state="absent", policies=["physics"])
    assert site.grants(PROF) == site.grants("staff") == set()


def test_a_damaged_records_managers_are_removed_too(site):
    site.cluster.call("PUT", "/pools", poolid="uq-bob", comment=site.pools["uq-bob"][:-1])

    site.provision(policy=course(managers=[]))

    assert site.grants(PROF) == set()


def test_after_expiry_managers_keep_their_grants_and_may_start_but_not_grow(site):
    before = site.grants(PROF)
    site.provision(policy=course(expires="2020-01-01", managers=[PROF, BOB]))
    assert not site.run(pve_expiry)["failed"]

    assert site.grants(PROF) == site.grants("staff") == before
    assert site.grants(ALICE) == {("UQ-Viewer", "/pool/uq-alice")}
    assert ("UQ-VMUser", "/pool/uq-bob") not in site.grants(BOB)
    assert not [each for each in findings(site) if "lets them" in each or "missing" in each]
    assert [denials(site, actor, operation("start")) for actor in (PROF, TA, ALICE)] == [[], [], ["expires"]]
    assert denials(site, PROF, operation("update", cores=2)) == ["expires"]


def test_the_gate_lets_a_manager_act_for_a_project_within_its_limits(site):
    site.provision(policy={"name": "labs", "projects": {"lab": QUOTA | STAFF}})

    assert denials(site, TA, creation(cores=4), "project lab") == []
    assert denials(site, TA, creation(cores=5), "project lab") == ["cores"]
    assert denials(site, OTHER, creation(cores=1), "project lab") == ["members"]
