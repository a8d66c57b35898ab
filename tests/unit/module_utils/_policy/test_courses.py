"""Managers, separate accounts, budgets, and the merge over a row."""

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.amounts import GIB
from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import DISK, MEMORY
from ansible_collections.userquota.core.plugins.module_utils._core.meters import Meter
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
