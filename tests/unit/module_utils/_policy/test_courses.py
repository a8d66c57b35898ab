"""Managers, separate accounts, budgets, and the merge over a row."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.amounts import GIB
from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import DISK, MEMORY
from ansible_collections.userquota.core.plugins.module_utils._core.meters import Meter
from ansible_collections.userquota.core.plugins.module_utils._policy.exports import resolved_document
from ansible_collections.userquota.core.plugins.module_utils._policy.model import PolicyError
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy

GROUPS = {"staff": ["ta@pve"], "class": ["ann@pve", "bob@pve"]}.get


def problems(document):
    with pytest.raises(PolicyError) as raised:
        parse_policy(document, GROUPS)
    return raised.value.problems


def test_managers_are_named_or_in_a_group_and_are_no_members():
    defaults = {"managers": "prof@pve", "manager-groups": ["staff"]}
    record = parse_policy({"defaults": defaults, "users": ["ann@pve"]}, GROUPS).records["ann@pve"]

    people = ["prof@pve", "ta@pve", "ann@pve", "bob@pve"]
    assert [user for user in people if record.is_managed_by(user, GROUPS)] == ["prof@pve", "ta@pve"]
    assert [user for user in people if record.includes(user, GROUPS)] == ["ann@pve"]


def test_the_cap_on_managers_boosts_merges_like_any_section():
    policy = parse_policy(
        {
            "private-storage": {"parent": "tank/users"},
            "defaults": {"private-disk-gib": 10, "manager-boosts": {"memory-mib": "16G", "private-disk-gib": 5}},
            "users": {"ann@pve": {"manager-boosts": {"days": 3}}, "bob@pve": None},
        }
    )

    ann, bob = (record.manager_boosts for record in policy.records.values())
    assert ann.amounts == {Meter(MEMORY): 16 * GIB, Meter(DISK, "uq-ann"): 5 * GIB}
    assert (ann.days, bob.days) == (3, 14)


def test_a_missing_manager_group_is_reported_once():
    [problem] = problems({"defaults": {"manager-groups": ["stuff"]}, "users": ["ann@pve", "bob@pve"]})

    assert "manager-groups.stuff: the cluster has no such group" in problem


COURSE = {"name": "physics-101", "separate-accounts": True, "defaults": {"cores": 2}}


def test_each_user_becomes_a_project_of_one_member():
    policy = parse_policy({**COURSE, "users": ["cy@ldap"], "proxmox-groups": {"class": {"cores": 4}}}, GROUPS)

    assert {account: (record.pool, record.members) for account, record in policy.records.items()} == {
        "project physics-101.ann": ("uq-physics-101.ann", ("ann@pve",)),
        "project physics-101.bob": ("uq-physics-101.bob", ("bob@pve",)),
        "project physics-101.cy": ("uq-physics-101.cy", ("cy@ldap",)),
    }
    assert parse_policy(resolved_document(policy)) == policy


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"name": None}, "separate-accounts: needs the policy to have a `name`"),
        ({"name": "Physics 101"}, "separate-accounts: cannot go with the `name` 'Physics 101'"),
        ({"users": ["o'neil@ldap"]}, "users.o'neil@ldap: would get the account"),
        ({"users": [f"{'a' * 39}@ldap"]}, "up to 50 characters"),
        ({"users": ["ann@ldap", "ann@pve"]}, "users.ann@pve: would get the account physics-101.ann, as does ann@ldap"),
        ({"users": ["ann@ldap"], "projects": {"physics-101.ann": {}}}, "as does projects.physics-101.ann"),
        ({"name": None, "separate-accounts": False, "budget": {"cores": 1}}, "budget: needs the policy to have"),
        ({"budget": {"cores": 1}, "groups": {"physics-101": {"members": []}}}, "which `groups` has too"),
        ({"users": {"ann@pve": {"manager-boosts": {"private-disk-gib": 1}}}}, "manager-boosts: adds to the private"),
        ({"groups": {"lab": {"members": ["vision"]}}}, "project vision has no record in this policy"),
    ],
)
def test_what_is_refused(more, words):
    [problem] = problems(COURSE | more)

    assert words in problem


def test_formerly_renames_a_separate_account_unless_only_the_realm_changes():
    users = {"ann@ldap": {"formerly": "ann@pve"}, "bob@ldap": {"formerly": "rob@ldap", "pool": "uq-physics-101.rob"}}

    ann, bob = parse_policy({**COURSE, "users": users}).records.values()

    assert (ann.formerly, bob.formerly) == (None, "project physics-101.rob")


def test_the_budget_covers_every_account_and_a_group_may_name_projects():
    groups = {"a": {"members": ["ann@pve", "lab"]}, "b": {"members": ["project lab"], "member-groups": ["class"]}}
    document = {**COURSE, "users": ["ann@pve", "cy@pve"], "projects": {"lab": {}}, "groups": groups}

    policy = parse_policy({**document, "budget": {"running": {"memory-mib": "1G"}}}, GROUPS)

    ann, cy, lab = "project physics-101.ann", "project physics-101.cy", "project lab"
    assert {group.name: group.members for group in policy.groups} == {
        "a": (lab, ann),
        "b": ("bob@pve", lab, ann),
        "physics-101": (lab, ann, cy),
    }
    assert policy.groups[-1].document == {"running": {"memory-mib": 1024}}


TIERS = {"small": {"cores": 2, "instances": 1, "per-guest": {"cores": 1}}, "large": {"cores": 8, "instances": 9}}


@pytest.mark.parametrize(
    ("entry", "changed"),
    [
        ({"expires": "2027-09-30"}, {"expires": "2027-09-30"}),
        ({"disk-gib": {"fast": 1}, "cores": 3}, {"disk-gib": {"fast": 1, "tank": 5}, "cores": 3}),
        ({"tier": "large"}, {"instances": 9}),
        ({"per-guest": {"memory-mib": 512}}, {"per-guest": {"memory-mib": 512}}),
    ],
)
def test_an_entry_merges_over_its_row(tmp_path, entry, changed):
    (tmp_path / "class.csv").write_text("user,cores,disk-gib.tank,per-guest,pool\nann@pve,4,5,unlimited,hers\n")
    document = {"tiers": TIERS, "rosters": {"file": "class.csv", "tier": "small"}, "users": {"ann@pve": entry}}

    policy = parse_policy(document, folders=[str(tmp_path)])

    record = policy.records["ann@pve"]
    assert record.document == {"cores": 4, "instances": 1, "disk-gib": {"tank": 5}} | changed
    assert (record.pool, policy.warnings) == ("hers", ())


def test_an_entry_merges_over_its_proxmox_groups_record_and_one_with_neither_is_warned_about():
    boosted = {"boosts": [{"cores": 2, "until": "2099-01-01"}]}
    users = {"ann@pve": boosted, "anne@pve": boosted, "cy@pve": {"tier": "small"}}

    policy = parse_policy({"tiers": TIERS, "proxmox-groups": {"class": "large"}, "users": users}, GROUPS)

    assert policy.records["ann@pve"].document == TIERS["large"] | boosted
    [warning] = policy.warnings
    assert warning.startswith("users.anne@pve: has no limits, and no row")
    assert "more" not in warning
