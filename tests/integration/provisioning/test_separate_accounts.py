"""Courses that give each student an account of its own, and turning that on or off."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster
from ansible_collections.userquota.core.plugins.module_utils._pve.store import retired
from tests.support.lab import ALICE, BOB, creation, decide
from tests.support.provisioning import QUOTA, Site

HERS, HIS = "project physics.alice", "project physics.bob"


def course(name="physics", separate=True, alice=None, **more):
    users = {ALICE: alice or {}, BOB: {}}
    return {"name": name, "separate-accounts": separate, "defaults": QUOTA, "users": users, **more}


def make_guest(site, pool, vmid=100, **config):
    site.cluster.call("POST", "/nodes/node1/qemu", vmid=vmid, pool=pool, **config)
    site.cluster.finish_tasks()


def fits(site, account, cores):
    return decide(site.client(), account, None, **creation(cores=cores)).admitted


def test_a_student_has_two_courses_and_a_record_of_their_own_and_each_ends_alone():
    site = Site()
    site.provision(policy={"users": {ALICE: QUOTA}})
    for name in ("physics", "maths"):
        assert not site.provision(policy=course(name)).get("warnings")
    make_guest(site, "uq-maths.alice", cores=4)
    assert [fits(site, account, 4) for account in (ALICE, HERS, "project maths.alice")] == [True, True, False]

    site.provision(state="absent", policies=["physics"])

    assert set(site.published.owners) == {"uq-alice", "uq-maths.alice", "uq-maths.bob"}
    assert site.grants(BOB) == {("UQ-VMUser", "/pool/uq-maths.bob"), ("UQ-Storage", "/storage/tank")}


def test_the_end_of_a_course_disables_only_those_with_no_other_account():
    site = Site()
    site.provision(policy={"users": {ALICE: QUOTA}})
    site.provision(policy=course())

    site.provision(state="absent", policies=["physics"], disable_users=True)

    enabled = {row["userid"]: row["enable"] for row in site.get("/access/users")}
    assert (enabled[ALICE], enabled[BOB]) == (1, 0)


def test_a_skipped_user_is_told_about_separate_accounts():
    site = Site()
    site.provision(policy=course(separate=False))

    [warning] = site.provision(policy=course("maths", separate=False))["warnings"]

    assert "belongs to the policy physics" in warning
    assert "`separate-accounts: true`" in warning


def test_switching_strands_no_backup_of_a_deleted_guest():
    site = Site()
    site.provision(policy=course(separate=False))
    retired.write(Cluster(site.client()), retired.Retired(100, ALICE))

    assert "it has backups of the deleted guests 100" in site.refusal(policy=course())
    site.provision(policy=course(alice={"pool": "uq-alice"}))
    assert retired.decode(site.pools)[100].account == HERS


def test_the_budget_binds_the_whole_course_and_goes_with_it():
    site = Site()
    site.provision(policy=course(budget={"cores": 6}))
    make_guest(site, "uq-physics.bob", cores=4)

    assert [fits(site, HERS, cores) for cores in (2, 3)] == [True, False]
    assert not site.provision(policy=course(budget={"cores": 6}))["changed"]
    site.provision(state="absent", policies=["physics"])
    assert site.published.groups == ()


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize(
    ("separate", "pool", "owners"),
    [
        (True, "uq-alice", {"uq-alice": HERS, "uq-physics.bob": HIS}),
        (False, "uq-physics.alice", {"uq-physics.alice": ALICE, "uq-bob": BOB}),
    ],
)
def test_switching_strands_no_guest(separate, pool, owners, exclusive):
    site, options = Site(), {"exclusive": exclusive, "max_removals": 0}
    site.provision(policy=course(separate=not separate))
    make_guest(site, pool, cores=3)

    refusal = site.refusal(policy=course(separate=separate), **options)
    assert f"it holds qemu/100. To keep all of it, give that user `pool: {pool}`" in refusal
    assert "bob" not in refusal

    advised = course(separate=separate, alice={"pool": pool})
    site.provision(policy=advised, **options)
    assert site.published.owners == owners
    assert {name for name in site.pools if name.startswith("uq-")} == owners.keys()
    assert ("UQ-VMUser", f"/pool/{pool}") in site.grants(ALICE)
    assert [fits(site, owners[pool], cores) for cores in (1, 2)] == [True, False]
    assert not site.provision(policy=advised, **options)["changed"]
