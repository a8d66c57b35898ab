"""Several policies on one cluster, renames, removals in bulk, and realms that ignore case."""

import json

import pytest

from tests.pvesim.state import REALMS
from tests.support.lab import creation, decide
from tests.support.provisioning import PRIVATE, QUOTA, Site, guest, policy

ALICE, BOB, CAROL, PROF = "alice@ldap", "bob@ldap", "carol@ldap", "prof@ldap"
STAFF = {"admins": ["boss@pve"], "users": {PROF: {"cores": 16}}, "groups": {"staff": {"members": [PROF], "cores": 20}}}
CASELESS = {"realms": {"ldap": {**REALMS["ldap"], "case-sensitive": 0}}}


def course(*users, name="physics", **more):
    users = {user: {"tier": "student"} for user in users}
    return {"name": name, "tiers": {"student": QUOTA}, "users": users, **more}


def budgets(site):
    return {group.name: group.members for group in site.published.groups}


def enabled(site):
    return {row["userid"] for row in site.get("/access/users") if row["enable"]} - {"root@pam"}


@pytest.fixture
def site():
    site = Site()
    site.provision(policy=STAFF)
    return site


def test_a_course_leaves_the_staff_policy_alone_and_is_left_alone(site):
    before = site.pools
    result = site.provision(policy=course(ALICE, BOB, PROF, "boss@pve"), exclusive=True)
    assert before.items() <= site.pools.items()
    assert [warning.split(": ")[0] for warning in result["warnings"]] == ["boss@pve", PROF]
    assert result["pools"].keys() == {ALICE, BOB}

    assert not site.provision(policy=STAFF, exclusive=True)["changed"]
    assert "belongs to the policy physics" in site.provision(user=ALICE, quota={"cores": 1})["warnings"][0]
    assert site.writes == []
    site.provision(policy=course(ALICE), exclusive=True)
    site.provision(policy=course(PROF), state="absent")
    assert set(site.published.users) == {ALICE, PROF}


def test_take_over_moves_records_and_groups_to_this_policy(site):
    named = {**STAFF, "name": "staff"}
    result = site.provision(policy=named)
    assert (result["changed"], len(result["warnings"])) == (False, 2)
    assert "+ policy: staff" in site.provision(policy=named, take_over=True)["changes"][PROF]
    assert site.provision(policy=named)["warnings"] == []
    site.provision(policy=course(ALICE), take_over=True, exclusive=True)
    assert (set(site.published.users), budgets(site)) == ({ALICE, PROF}, {"staff": (PROF,)})


def test_a_budget_belongs_to_its_policy(site):
    result = site.provision(policy=course(ALICE, groups={name: {"members": [ALICE]} for name in ("staff", "class")}))
    assert result["warnings"][0].startswith("group staff: left alone")
    site.provision(policy=STAFF)
    assert budgets(site) == {"staff": (PROF,), "class": (ALICE,)}
    site.provision(policy=course(ALICE))
    assert budgets(site) == {"staff": (PROF,)}


def test_a_courses_budget_does_not_bind_someone_who_is_left_alone(site):
    groups = {"class": {"members": [ALICE, PROF], "cores": 4}, "tutors": {"members": [PROF], "cores": 4}}
    warnings = site.provision(policy=course(ALICE, PROF, groups=groups))["warnings"]
    assert warnings[1] == f"group class: does not count or bind {PROF}, whom this policy leaves alone"
    assert budgets(site) == {"staff": (PROF,), "class": (ALICE,), "tutors": ()}
    site.provision(policy=course(ALICE, PROF, groups=groups), take_over=True)
    assert budgets(site)["class"] == (ALICE, PROF)


def test_a_policy_that_is_offboarded_leaves_no_budget_on_others(site):
    site.cluster.call("POST", "/access/groups", groupid="tutors")
    site.cluster.call("PUT", f"/access/users/{PROF}", groups="tutors")
    site.provision(policy=course(ALICE, groups={"class": {"members": [ALICE], "member-groups": ["tutors"]}}))
    assert budgets(site)["class"] == (ALICE, PROF)
    site.provision(policies=["physics"], state="absent")
    assert budgets(site) == {"staff": (PROF,)}


@pytest.mark.parametrize("selection", [{"policies": ["physics"]}, {"tiers": ["student"]}])
def test_the_same_selection_finishes_an_offboarding_and_spares_who_has_come_back(selection):
    site = Site()
    site.provision(policy=course(ALICE, BOB, CAROL))
    for vmid, pool in enumerate(("uq-alice", "uq-bob", "uq-carol"), 100):
        site.cluster.call("POST", "/nodes/node1/qemu", vmid=vmid, pool=pool)
    site.provision(state="absent", **selection)
    assert not site.provision(state="absent", **selection)["changed"]
    site.provision(policy={"admins": [CAROL], "users": {BOB: {"pool": "staff-bob"}}})
    site.cluster.call("DELETE", "/nodes/node1/qemu/100")

    assert site.provision(state="absent", **selection)["warnings"] == []
    assert site.published.holders == {"uq-bob": BOB, "uq-carol": CAROL, "staff-bob": BOB}
    assert (list(site.published.users), site.published.admins) == ([BOB], (CAROL,))


@pytest.mark.parametrize("name", [None, "physics"])
def test_what_if_says_what_provisioning_would_leave(start_pve, tmp_path, name):
    pve = start_pve({"guests": [guest(100, "uq-prof", cores=12), guest(101, "uq-alice", cores=3)]})
    site = Site(cluster=pve.cluster)
    site.provision(policy={**STAFF, "name": "staff", "defaults": QUOTA})
    document = {key: value for key, value in course(ALICE, BOB, PROF, name=name).items() if value}
    document["users"][BOB]["expires"] = "2020-01-01"
    site.provision(policy=document)
    assert list(pve.module("pve_expiry")["expired"]) == [BOB]
    document["users"][ALICE]["cores"] = 2
    (tmp_path / "course.yaml").write_text(json.dumps(document))

    preview = pve.module("quota_info", policy_file=str(tmp_path / "course.yaml"))
    selected = pve.module("quota_info", policy_file=str(tmp_path / "course.yaml"), policies=["staff"])
    site.provision(policy=document)
    after = pve.module("quota_info")

    assert [user for user, entry in preview["users"].items() if entry["over_quota"]] == [ALICE]
    assert (list(selected["users"]), preview["warnings"][0].split(", as")[0]) == ([PROF], f"{PROF}: left alone")
    assert [preview[key] for key in ("users", "groups", "findings")] == [
        after[k] for k in ("users", "groups", "findings")
    ]


@pytest.mark.parametrize("document", [policy(ALICE), course(ALICE, admins=[])])
def test_removing_an_admin_is_a_warning(site, document):
    (warning,) = site.provision(policy=document)["warnings"]
    assert (site.published.admins, warning.startswith("boss@pve: removed from the published `admins`")) == ((), True)


def test_max_removals_stops_a_truncated_roster(site):
    site.provision(policy=course(ALICE, BOB, CAROL))
    for mode in ({}, {"check_mode": True}, {"state": "checked"}):
        message = site.refusal(policy=course(ALICE), exclusive=True, max_removals=1, **mode)
        assert "2 accounts (bob@ldap, carol@ldap), and max_removals is 1" in message
    assert "max_removals is 0" in site.refusal(policies=["physics"], state="absent", max_removals=0)
    assert "negative" in site.refusal(policy=course(ALICE), max_removals=-1)
    assert site.provision(policy=course(ALICE), exclusive=True, max_removals=2)["changed"]


@pytest.mark.parametrize(
    ("selection", "left"),
    [
        ({"policies": ["physics"]}, {PROF, CAROL}),
        ({"tiers": ["student"]}, {PROF}),
        ({"tiers": ["student"], "policies": ["maths"], "users": [PROF]}, {ALICE, BOB}),
    ],
)
def test_offboarding_selects_by_tier_and_policy(site, selection, left):
    site.provision(policy=course(ALICE, BOB, groups={"class": {"members": [ALICE, BOB]}}))
    site.provision(policy=course(CAROL, name="maths"))
    site.provision(state="absent", **selection)
    assert set(site.published.users) == {holder for holder, *_rest in site.acl} == left
    assert ("class" in budgets(site)) is (selection != {"policies": ["physics"]})


def test_a_misspelled_policy_removes_nobody(site):
    result = site.provision(policies=["phisics"], state="absent")
    assert (result["changed"], result["warnings"]) == (False, ["No account has the policy phisics. In use: none"])


def test_only_entries_that_provisioning_created_are_disabled_and_enabled_again():
    site = Site({"users": {BOB: {}}})
    site.provision(policy=course(ALICE, BOB, CAROL, PROF))
    site.provision(policy={"projects": {"lab": {"members": [CAROL]}}})
    site.cluster.call("PUT", f"/access/users/{PROF}", enable=0)
    site.provision(policies=["physics"], state="absent", disable_users=True)
    assert (enabled(site), len(site.users)) == ({BOB, CAROL}, 5)
    site.provision(policy=course(ALICE, PROF))
    assert enabled(site) == {ALICE, BOB, CAROL}
    site.provision(policies=["physics"], state="absent")
    assert ALICE in enabled(site)


def renamed(**more):
    return {**PRIVATE, "name": "physics", "users": {BOB: {"formerly": ALICE, "pool": "uq-alice", **more}}}


@pytest.mark.parametrize("offboarded", [False, True])
def test_formerly_hands_everything_over_in_one_run(offboarded):
    site = Site({"groups": {"all": [ALICE]}})
    site.provision(policy={**PRIVATE, "name": "physics", "users": {ALICE: {}}})
    site.provision(policy={"name": "campus", "groups": {"all": {"member-groups": ["all"], "cores": 9}}})
    site.cluster.call("POST", "/nodes/node1/qemu", vmid=100, pool="uq-alice", scsi0="uq-alice:1")
    site.cluster.finish_tasks()
    had = site.grants(ALICE)
    if offboarded:
        site.provision(user=ALICE, state="absent")

    result = site.provision(policy=renamed(), exclusive=True, max_removals=0)

    assert (result["warnings"], result["datasets"]["formerly"]) == ([], {BOB: ALICE})
    assert (site.grants(BOB), site.grants(ALICE), site.published.holders) == (had, set(), {"uq-alice": BOB})
    assert (site.published.created("uq-alice"), budgets(site)) == ({"pool", "storage"}, {"all": (BOB,)})
    assert "take pool uq-alice over from alice@ldap" in result["changes"][BOB]
    assert not site.provision(policy=renamed())["changed"]


@pytest.mark.parametrize(("kind", "old", "new"), [("users", ALICE, BOB), ("projects", "alice", "bob")])
def test_room_that_is_held_stays_held_through_a_rename(kind, old, new):
    def policy_of(name, **more):
        return {kind: {name: {**QUOTA, **more, **({"members": [CAROL]} if kind == "projects" else {})}}}

    def ask(name, vmid, cores):
        return decide(site.client(), name if kind == "users" else f"project {name}", **creation(vmid, cores=cores))

    site = Site()
    site.provision(policy=policy_of(old))
    assert ask(old, 200, 3).hold
    site.provision(policy=policy_of(new, formerly=old, pool="uq-alice"))
    assert [violation.held for violation in ask(new, 201, 2).violations] == [3]
    assert ask(new, 201, 1).admitted


def test_formerly_needs_the_old_pool_and_a_record_of_this_policy():
    site = Site()
    site.provision(policy=policy(ALICE))
    assert "the record of alice@ldap belongs to a policy without" in site.provision(policy=renamed())["warnings"][0]
    assert list(site.published.users) == [ALICE]
    assert "write `pool: uq-alice`" in site.refusal(policy=renamed(pool="other"), take_over=True)


def test_a_pool_that_was_adopted_is_marked_while_it_has_guests_but_not_withheld():
    site = Site({"guests": [guest(100, "lab")]})
    site.provision(user=ALICE, quota={"pool": "lab"})
    site.provision(user=ALICE, state="absent")
    assert site.published.kept == {"lab": ALICE}
    site.provision(user=BOB, quota={"pool": "lab"})
    assert (site.published.holders, site.published.created("lab")) == ({"lab": BOB}, set())


def test_in_a_realm_that_ignores_case_there_is_one_user():
    site = Site({**CASELESS, "users": {"Alice@ldap": {}}})
    (warning,) = site.provision(policy=policy(ALICE, BOB))["warnings"]
    assert warning.startswith("alice@ldap: its realm ignores case, so the grants go to the user Alice@ldap")
    assert (site.users, len(site.grants("Alice@ldap")), len(site.grants(BOB))) == (
        {"root@pam", "Alice@ldap", BOB},
        2,
        2,
    )
    assert not site.provision(policy=policy(ALICE, BOB))["changed"]
    site.provision(user=ALICE, state="absent")
    assert site.grants("Alice@ldap") == set()


@pytest.mark.parametrize(
    ("entries", "users", "granted"),
    [([], ["Alice@ldap", ALICE], {"Alice@ldap"}), (["Alice@ldap", "ALICE@ldap"], [ALICE], set())],
    ids=["twins in the policy", "twins in Proxmox"],
)
def test_twins_that_cannot_be_told_apart_stop_nobody_else(entries, users, granted):
    site = Site({**CASELESS, "users": {entry: {} for entry in entries}})
    warnings = site.provision(policy=policy(*users, BOB))["warnings"]
    assert warnings[-1].startswith("alice@ldap: gets no grants")
    assert {holder for holder, *_rest in site.acl} == {*granted, BOB}
    assert not any(path == "/pool/uq-alice" for _holder, _role, path, _flag in site.acl)


def test_in_other_realms_case_makes_two_users():
    site = Site({"users": {"Alice@ldap": {}}})
    site.provision(policy=policy(ALICE))
    assert (site.grants("Alice@ldap"), len(site.grants(ALICE))) == (set(), 2)
