"""The pools that hold the boosts of managers and admins: provisioning, and what counts of what is written there."""

from datetime import UTC, datetime, timedelta

import pytest

from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster
from ansible_collections.userquota.core.plugins.module_utils._pve.audit.info import quota_info
from ansible_collections.userquota.core.plugins.module_utils._pve.lifecycle.reclaim import clear_ended_boosts
from ansible_collections.userquota.core.plugins.module_utils._pve.store import boosts
from ansible_collections.userquota.core.plugins.module_utils._pve.store.quotas import quotas_for
from tests.support.provisioning import QUOTA, Site, guest

ANN, TOM, TA, BOSS = "ann@pve", "tom@pve", "ta@pve", "boss@pve"
CAP = {"cores": 4, "days": 14}
STAFF = {"managers": [TOM], "manager-groups": ["staff"], "manager-boosts": CAP}


def course(**keys):
    return {"name": "physics", "admins": [BOSS], "users": {ANN: {**QUOTA, **STAFF, **keys}}}


@pytest.fixture
def site():
    acl = [{"path": "/", "user": BOSS, "role": "Administrator"}]
    state = {"users": {user: {} for user in (TA, BOSS)}, "groups": {"staff": [TA]}, "acl": acl}
    site = Site({**state, "guests": [guest(100, None, cores=6)]})
    site.provision(policy=course())
    return site


def write(site, author, name, ahead=3, account=ANN, comment=None, **keys):
    """As its author would, straight to Proxmox."""
    until = str(datetime.fromtimestamp(site.cluster.now, UTC).date() + timedelta(ahead))
    boost = boosts.StoredBoost(author, name, account, {"until": until, **keys})
    site.cluster.call("POST", "/pools", author, poolid=boost.poolid, comment=comment or boost.line)
    return boost.poolid


def info(site):
    cluster = Cluster(site.client())
    return quota_info(cluster, quotas_for(cluster, None))


def cores(site, account=ANN):
    return info(site)["users"][account]["limits"]["cores"]


def pools(site):
    return sorted(pool.removeprefix("uq/by-") for pool in site.pools if pool.startswith("uq/by-"))


def test_each_author_can_write_beneath_their_own_parent_alone_and_the_audit_accepts_that(site):
    assert pools(site) == ["boss__pve", "ta__pve", "tom__pve"]
    assert [("Pool.Allocate" in site.privileges(user, "/pool/uq/by-tom__pve/b1")) for user in (TOM, TA, ANN)] == [
        1,
        0,
        0,
    ]
    assert site.grants(BOSS) == {("Administrator", "/")}
    assert not site.provision(policy=course())["changed"]
    assert [each for each in info(site)["findings"] if each["severity"] != "info" and each["user"]] == []


def test_what_is_written_directly_counts_only_within_the_rules(site):
    write(site, TOM, "b1", cores=3, instances=5)
    write(site, TA, "b2", cores=100)
    write(site, TA, "b3", 15, cores=1)
    write(site, TA, "b4", comment='userquota/3 boost {"account":"ann@pve","until":[]}')
    write(site, TA, "b5", comment=f'userquota/3 {ANN} {{"cores":99}}')

    ann = info(site)["users"][ANN]

    assert (ann["limits"]["cores"], ann["limits"]["instances"]) == (8, 2)
    assert [(each["given_by"], each["adds"]) for each in ann["boosts"]] == [(TOM, {"cores": 3}), (TA, {"cores": 1})]


def test_a_boost_outlives_provisioning_and_a_rename_and_its_end_is_foreseen(site):
    write(site, TOM, "b1", cores=3)
    site.cluster.config.join_pool(100, "uq-ann")
    assert site.provision(policy=course())["over_quota"] == {}
    assert "boost_ending" in [each["code"] for each in info(site)["findings"]]

    renamed = {**QUOTA, **STAFF, "formerly": ANN, "pool": "uq-ann"}
    site.provision(policy={**course(), "users": {"anne@pve": renamed}})
    assert cores(site, "anne@pve") == 7


@pytest.mark.parametrize(
    "clear", [lambda site: site.provision(policy=course()), lambda s: clear_ended_boosts(Cluster(s.client()))]
)
def test_ended_and_damaged_boosts_are_cleared_away(site, clear):
    write(site, TOM, "ended", -1, cores=1)
    write(site, TOM, "damaged", comment="userquota/3 boost {")
    write(site, TOM, "newer", comment="userquota/99 boost {}")
    write(site, TOM, "today", 0, cores=2)
    ended = clear_ended_boosts(Cluster(site.client()), check_mode=True)
    assert (cores(site), len(ended), len(pools(site))) == (6, 2, 7)

    clear(site)

    assert pools(site)[3:] == ["tom__pve/newer", "tom__pve/today"]


def test_a_removed_manager_leaves_no_boost_pool_or_grant_behind(site):
    pool = write(site, TOM, "b1", cores=3)
    site.cluster.call("PUT", "/access/acl", TOM, path=f"/pool/{pool}", roles="UQ-Boosts", users=ANN)

    site.provision(policy=course(managers=[]))

    assert (pools(site), cores(site)) == (["boss__pve", "ta__pve"], 4)
    assert [(who, path) for who, _role, path, _flag in site.acl if "by-" in path] == [(TA, "/pool/uq/by-ta__pve")]


def test_a_parent_stays_while_another_policy_or_a_damaged_record_may_need_it(site):
    site.provision(policy={"name": "maths", "users": {"max@pve": {**QUOTA, "managers": [TOM], "manager-boosts": CAP}}})
    write(site, TOM, "ann", cores=1)
    write(site, TOM, "max", account="max@pve", cores=1)

    site.provision(state="absent", policies=["physics"])
    assert [pool for pool in pools(site) if "boss" not in pool] == ["tom__pve", "tom__pve/max"]

    site.cluster.call("PUT", "/pools", poolid="uq-max", comment="userquota/3 max@pve {")
    site.provision(user="zoe@pve", quota=QUOTA)
    assert "tom__pve/max" in pools(site)


def test_a_storage_or_device_in_the_cap_is_granted_so_that_a_boost_can_be_used(site):
    site.provision(policy=course(**{"manager-boosts": {"disk-gib": {"local": 5}, "pci": {"a100": 1}}}))
    write(site, BOSS, "b1", **{"disk-gib": {"local": 9, "other": 9}, "pci": {"a100": 2}})

    assert {("UQ-Storage", "/storage/local"), ("UQ-Mapping", "/mapping/pci/a100")} <= site.grants(ANN)
    assert info(site)["users"][ANN]["boosts"][0]["adds"] == {"disk.local": 9, "pci.a100": 2}
    site.cluster.call("DELETE", "/pools", poolid="uq/by-boss__pve/b1")
    assert "storage_outside_record" not in [each["code"] for each in info(site)["findings"]]


def test_the_stored_format():
    line = (
        'Quota bookkeeping. Do not edit. userquota/3 boost {"account":"lab@uq-project","cores":2,"until":"2027-03-15"}'
    )
    (boost,) = boosts.decode({"uq/by-o_27neil_5Fj__ldap/b1": line})
    assert boost == ("o'neil_j@ldap", "b1", "project lab", {"cores": 2, "until": "2027-03-15"})
    assert (boost.poolid, boost.line) == ("uq/by-o_27neil_5Fj__ldap/b1", line)


def test_no_two_people_share_a_parent():
    people = ["a_b@pve", "a@b@pve", "a__b@pve", "a_40b@pve", "a%40b@pve", "a~@_b@pve", "zoë@pve"]
    assert [boosts.author_of(boosts.parent_of(person)) for person in people] == people
    assert [boosts.author_of(pool) for pool in ("uq/by-a_40pve", "uq/by-a_ZZ", "uq/holds", "ann")] == [None] * 4
