"""Release 1.0.0 and today's code on one cluster: each reads what the other stored, and neither admits wrongly."""

from functools import partial

import pytest

from ansible_collections.userquota.core.plugins.module_utils._policy.published import Published
from tests.support.lab import ALICE, BOB, creation, denied_on, holds_in
from tests.support.released import released_module

CAROL = "carol@ldap"
STAFF = {"cores": 8, "memory-mib": 8192, "instances": 8, "disk-gib": {"tank": 50}}
PLAIN = {
    "tiers": {"staff": STAFF},
    "users": {ALICE: {"tier": "staff"}, BOB: {"tier": "staff", "expires": "2099-01-01"}},
    "groups": {"floor": {"members": [ALICE, BOB], "cores": 12}},
    "admins": ["root@pam", "dean@ldap"],
}
NEW = {
    **PLAIN,
    "name": "physics",
    "users": {
        ALICE: {"tier": "staff", "memory-mib": "8G", "expires": "2099-01-01", "grace-days": 7},
        CAROL: {"tier": "staff", "boosts": [{"until": "2099-01-01", "cores": 8}]},
    },
    "projects": {"lab": {"tier": "staff", "members": [ALICE, "dean@ldap"]}},
    "groups": {"floor": {"member-groups": ["floor"], "cores": 12}},
}


class Versions:
    def __init__(self, pve):
        self.pve, self.new, self.old = pve, pve.module, partial(released_module, pve)

    @property
    def pools(self):
        return {row["poolid"]: row.get("comment", "") for row in self.pve.cluster.call("GET", "/pools")}


@pytest.fixture
def both(start_pve):
    return Versions(start_pve({"groups": {"floor": [ALICE, CAROL]}}))


def succeeds(result):
    assert not result["failed"], result["msg"]
    return result


def ask(version, cores, user=ALICE, **more):
    return version("quota_admit", user=user, resources={"cores": cores}, state="checked", fail_on_denial=False, **more)


def create(both, vmid, pool, cores):
    both.pve.cluster.call("POST", "/nodes/node1/qemu", vmid=vmid, pool=pool, cores=cores)
    both.pve.cluster.finish_tasks()


def test_what_the_release_provisioned_opens_whole_and_stays_its_to_run(both):
    succeeds(both.old("pve_user_quota", policy=PLAIN))
    create(both, 100, "uq-bob", 6)
    old, new = (succeeds(version("quota_info"))["users"] for version in (both.old, both.new))
    assert {user: entry["limits"] for user, entry in new.items()} == {u: entry["limits"] for u, entry in old.items()}
    assert [ask(version, cores)["admitted"] for version in (both.old, both.new) for cores in (6, 7)] == [
        True,
        False,
    ] * 2

    succeeds(both.new("pve_user_quota", policy=PLAIN))
    assert Published(both.pools).record(ALICE).tier == "staff"
    before = both.pools
    for version, sign in ((both.old, "-"), (both.new, "+")):
        # Each sets the role to its own list of privileges.
        changes = succeeds(version("pve_user_quota", policy=PLAIN))["changes"]
        assert (list(changes), [line.rpartition(": ")[2] for line in changes["cluster"]]) == (
            ["cluster"],
            [f"{sign}VM.GuestAgent.Audit"],
        )
        assert both.pools == before


def test_the_release_stops_only_for_accounts_that_use_something_new(both):
    succeeds(both.new("pve_user_quota", policy=NEW))
    create(both, 100, "uq-carol", 10)
    create(both, 101, "uq-lab", 4)

    assert ask(both.old, 2)["admitted"]
    # Carol's guest counts against the group, although the release cannot read her record. The project's does not.
    assert [violation["used"] for violation in ask(both.old, 3)["violations"]] == [10]
    assert ask(both.old, 1000, "root@pam")["admitted"]
    for account in (CAROL, "lab@uq-project"):
        result = ask(both.old, 1, account)
        assert (denied_on(result), "upgrade userquota.core" in result["msg"]) == (["record total"], True)
    for user in (ALICE, "dean@ldap"):
        grow = {"operation": "update", "vmid": 101, "params": {"cores": 5}}
        for request in (creation(pool="uq-lab", cores=1), grow):
            old = both.old("quota_admit", user=user, request=request, state="checked", fail_on_denial=False)
            # An admin with no record may do anything anywhere, in either version.
            assert old.get("admitted", False) == (user == "dean@ldap"), old

    users = succeeds(both.old("quota_info"))["users"]
    assert {user for user, entry in users.items() if entry["error"]} == {CAROL, "lab@uq-project"}
    assert users[ALICE]["limits"]["memory_mib"] == 8192


def test_the_release_overwrites_nothing_that_it_cannot_read(both):
    succeeds(both.new("pve_user_quota", policy=NEW))
    before = both.pools
    for arguments in (
        {"user": CAROL, "quota": STAFF},
        {"user": CAROL, "state": "absent"},
        {"user": "lab@ldap", "quota": STAFF},
        {"policy": PLAIN, "exclusive": True},
    ):
        assert "upgrade userquota.core" in both.old("pve_user_quota", **arguments)["msg"]
    assert both.pools == before


def test_notes_stay_true_when_the_release_rewrites_or_removes_a_line(both):
    succeeds(both.new("pve_user_quota", policy=NEW))
    succeeds(both.old("pve_user_quota", user=ALICE, quota={"cores": 1, "expires": "2099-01-01"}))
    record = Published(both.pools).record(ALICE)
    assert (record.document["cores"], record.tier, record.policy, record.grace_days) == (1, None, "physics", 7)
    succeeds(both.new("pve_user_quota", policy=NEW))
    assert Published(both.pools).record(ALICE).tier == "staff"

    succeeds(both.old("pve_user_quota", user=ALICE, state="absent"))
    assert denied_on(ask(both.new, 1)) == ["record total"]
    succeeds(both.old("pve_user_quota", user=ALICE, quota=STAFF))
    record = Published(both.pools).record(ALICE)
    assert (record.tier, record.policy, record.grace_days) == (None, None, 0)


@pytest.mark.parametrize(
    ("holder", "asked"),
    [
        ("old", {"request": creation(cores=6)}),
        ("old", {"resources": {"cores": 6}}),
        ("new", {"request": creation(cores=6)}),
        ("new", {"resources": {"cores": 6}}),
        ("new", {"requests": [creation(200, cores=2), creation(201, cores=1), creation(None, cores=3)]}),
    ],
)
def test_a_hold_of_either_version_binds_both_and_the_other_can_release_it(both, holder, asked):
    succeeds(both.new("pve_user_quota", policy=PLAIN))
    hold = succeeds(getattr(both, holder)("quota_admit", user=ALICE, state="held", **asked))["hold"]
    for version in (both.old, both.new):
        assert ask(version, 2)["admitted"]
        assert [violation["held"] for violation in ask(version, 3)["violations"]] == [6]
        assert [violation["held"] for violation in ask(version, 7, BOB)["violations"]] == [6]
    other = both.old if holder == "new" else both.new
    succeeds(other("quota_admit", user=ALICE, state="released", hold=hold))
    assert holds_in(both.pve.cluster) == []


def test_the_release_takes_no_guest_of_a_list_for_a_retry(both):
    succeeds(both.new("pve_user_quota", policy=PLAIN))
    listed = [creation(200, cores=4), creation(201, cores=4)]
    succeeds(both.new("quota_admit", user=ALICE, state="held", requests=listed))
    assert "cores total" in denied_on(
        both.old("quota_admit", user=ALICE, request=creation(200, cores=8), state="checked", fail_on_denial=False)
    )


def test_a_projects_hold_takes_room_on_the_node_and_none_from_its_members(start_pve):
    both = Versions(start_pve({"nodes": {"node1": {"cpus": 10}}, "groups": {"floor": []}}))
    succeeds(both.new("pve_user_quota", policy=NEW))
    succeeds(both.old("cows_host_settings", platform="proxmox", node="node1"))
    succeeds(both.new("quota_admit", project="lab", user=ALICE, state="held", request=creation(cores=6, start=1)))
    for version in (both.old, both.new):
        assert ask(version, 8)["admitted"]
        on_node = {"cores": 5, "node": "node1"}
        result = version("quota_admit", user=ALICE, resources=on_node, state="checked", fail_on_denial=False)
        assert [(each["scope"], each["held"]) for each in result["violations"]] == [("capacity:node1", 6)]
