"""Projects, boosts, notes and sizes, from a document to the cluster's comments and back."""

from dataclasses import replace
from datetime import date

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.amounts import GIB, MILLI, UNLIMITED
from ansible_collections.userquota.core.plugins.module_utils._core.dimensions import BACKUPS, CORES, DISK, SWAP
from ansible_collections.userquota.core.plugins.module_utils._core.meters import Meter
from ansible_collections.userquota.core.plugins.module_utils._policy import boosts
from ansible_collections.userquota.core.plugins.module_utils._policy.exports import proxy_document, resolved_document
from ansible_collections.userquota.core.plugins.module_utils._policy.model import PolicyError
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy, parse_record
from ansible_collections.userquota.core.plugins.module_utils._pve.store import comments
from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import (
    Published,
    kept_line,
    record_line,
)

GROUPS = {"vision": ["bob@ldap", "guest@ldap"]}
BOOSTS = [
    {"until": "2027-03-15", "cores": 32, "private-disk-gib": "1T", "reason": "thesis deadline"},
    {"from": "2027-03-10", "until": "2027-04-01", "cores": 1, "disk-gib": {"fast": 5, "uq-alice": 1}, "backups": 2},
    {"from": "2027-05-01", "until": "2027-05-01", "private-disk-gib": 7, "swap-mib": "1G"},
]
DOCUMENT = {
    "name": "physics 101",
    "private-storage": {"type": "ceph"},
    "defaults": {"instances": 2},
    "tiers": {"lab userquota/1": {"cores": 16}},
    "users": {
        "alice@ldap": {"tier": "lab userquota/1", "private-disk-gib": 10, "boosts": BOOSTS},
        "bob@ldap": {"expires": "2027-06-30", "grace-days": 7, "formerly": "rob@ldap", "pool": "uq-rob"},
    },
    "projects": {"vision-lab": {"members": ["alice@ldap"], "member-groups": ["vision"], "tier": "lab userquota/1"}},
    "groups": {"floor": {"members": ["alice@ldap"], "member-groups": ["vision"], "cores": 20}},
}
POLICY = parse_policy(DOCUMENT, GROUPS.get)
ALICE, BOB, LAB = POLICY.records.values()


def published(*records):
    return Published({record.pool: record_line(record, ["pool"]) for record in records})


def test_a_project_is_one_more_account():
    assert (LAB.account, LAB.pool, LAB.document["instances"]) == ("project vision-lab", "uq-vision-lab", 2)
    assert [LAB.includes(user, GROUPS.get) for user in ("alice@ldap", "bob@ldap", "eve@ldap")] == [True, True, False]
    for quotas in (POLICY, published(ALICE, BOB, LAB)):
        assert (list(quotas.users), list(quotas.projects)) == (["alice@ldap", "bob@ldap"], [LAB.account])
        assert quotas.owners["uq-vision-lab"] == LAB.account
    assert Published({LAB.pool: kept_line(LAB.account, ["pool"])}).kept == {LAB.pool: LAB.account}
    assert list(proxy_document(POLICY)["users"]) == ["alice@ldap", "bob@ldap"]


def test_a_budget_has_the_members_of_its_groups_written_out():
    assert POLICY.groups[0].members == ("alice@ldap", "bob@ldap", "guest@ldap")


def test_a_resolved_document_means_the_same():
    again = parse_policy(resolved_document(POLICY))
    assert (again.records, again.name, again.names_admins) == (POLICY.records, POLICY.name, False)
    assert (again.private_storage, again.record("bob@ldap").formerly) == (POLICY.private_storage, "rob@ldap")


@pytest.mark.parametrize("record", [ALICE, BOB, LAB])
def test_a_record_is_written_in_a_format_at_which_earlier_releases_stop(record):
    line = record_line(record)
    stored = published(record).record(record.account)
    assert " userquota/3 " in line
    assert (stored, stored.tier, stored.policy) == (record, record.tier, "physics 101")
    assert comments.replace(f"before {line} after", line) == f"before {line} after"
    assert comments.replace(f"note\n{line}", None) == "note"


def test_the_policys_name_outlives_damage():
    assert Published({"p": record_line(BOB).replace('"instances"', "")}).labels("bob@ldap").policy == "physics 101"


@pytest.mark.parametrize(("grace", "locked"), [(7, True), (3, True), (8, False)])
def test_the_mark_of_expiry_holds_until_the_date_is_put_off(grace, locked):
    record = published(replace(BOB, expired_after=date(2027, 7, 7), grace_days=grace)).record("bob@ldap")
    assert (record.locked, record.expired_after is not None) == (locked, locked)


@pytest.mark.parametrize(
    ("day", "cores", "fast", "backups", "highest"),
    [
        ("2027-03-09", 48, 0, 0, 1025),
        ("2027-03-10", 49, 5, 2, 1025),
        ("2027-03-15", 49, 5, 2, 1025),
        ("2027-03-16", 17, 5, 2, 7),
        ("2027-05-01", 16, 0, 0, 7),
        ("2027-05-02", 16, 0, 0, 0),
    ],
)
def test_boosts_add_up_from_their_first_day_through_their_last(day, cores, fast, backups, highest):
    today = date.fromisoformat(day)
    record = boosts.on_day(ALICE, today)
    limits = [record.limits.of(meter) for meter in (Meter(CORES), Meter(DISK, "fast"), Meter(BACKUPS), Meter(SWAP))]
    assert limits == [cores * MILLI, fast * GIB, backups, UNLIMITED]
    assert parse_record("alice@ldap", record.document).limits == record.limits
    assert boosts.highest(ALICE, Meter(DISK, "uq-alice"), today) == highest * GIB
    assert set(record.storages) == {"uq-alice", "fast"}


@pytest.mark.parametrize(
    ("key", "size", "figure"),
    [
        *(("memory-mib", size, 32768) for size in ("32G", "32 GiB", "32gb", "32\u00a0GB", "33554432K", 32768)),
        ("memory-mib", "1.3G", 1332),
        ("swap-mib", "512 MiB", 512),
        ("disk-gib", {"tank": "1.5 TB", "fast": "512M"}, {"fast": 0.5, "tank": 1536}),
        ("per-guest", {"disk-gib": "2T"}, {"disk-gib": 2048}),
    ],
)
def test_sizes_take_binary_units(key, size, figure):
    assert parse_record("a@pve", {key: size}).document[key] == figure


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"defaults": {"memory-mib": "1,5G"}}, "write it like 32768, 32G or 1.5 TB"),
        ({"defaults": {"memory-mib": "1.500 GB"}}, "could mark thousands"),
        ({"defaults": {"memory-mib": "-1K"}}, "negative"),
        ({"defaults": {"net-rate": "1G"}}, "no unit"),
        ({"defaults": {"boosts": [{"cores": 1}]}}, "defaults.boosts.1: has no `until`"),
        ({"defaults": {"boosts": [{"until": "2027-01-01"}]}}, "adds nothing"),
        ({"defaults": {"boosts": [{"until": "2027-01-01", "core": 1}]}}, "did you mean `cores`?"),
        ({"defaults": {"boosts": [{"from": "2027-01-02", "until": "2027-01-01", "cores": 1}]}}, "after its last day"),
        ({"users": {"a@pve": {"boosts": BOOSTS[:1]}}}, "adds to the private storage, which this record lacks"),
        ({"users": {"a@pve": {"formerly": "b@pve"}}}, "needs a `pool`, since pools cannot be renamed"),
        ({"users": {"a@pve": {"formerly": "b@pve", "pool": "p"}, "b@pve": {}}}, "b@pve is still listed"),
        ({"users": {f"{x}@pve": {"formerly": "c@pve", "pool": x} for x in "ab"}}, "also the former name of a@pve"),
        ({"users": ["lab@uq-project"]}, "reserved for projects"),
        ({"users": ["lab@pve"], "projects": {"lab": {}}}, "projects.lab.pool: uq-lab is also the pool of lab@pve"),
        ({"projects": {"lab": {"member-groups": ["none"]}}}, "the cluster has no such group"),
        ({"groups": {"lab": {"member-groups": ["none"]}}}, "the cluster has no such group"),
        ({"private-storage": {"type": "ceph", "parent": "tank"}}, "means nothing to Ceph"),
    ],
)
def test_what_is_refused(document, words):
    with pytest.raises(PolicyError) as caught:
        parse_policy(document, GROUPS.get)
    [problem] = caught.value.problems
    assert words in problem


def test_ceph_has_headroom_unless_it_is_turned_off():
    assert ALICE.headroom_percent == 25
    assert (
        parse_policy({"private-storage": {"type": "ceph", "headroom-percent": 0}}).private_storage.headroom_percent == 0
    )
