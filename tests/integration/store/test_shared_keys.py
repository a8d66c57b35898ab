"""The keys that many records have in common are stored once."""

import itertools

import pytest

from ansible_collections.userquota.core.plugins.module_utils._core.amounts import KIB
from ansible_collections.userquota.core.plugins.module_utils._policy.model import DamagedRecordError
from ansible_collections.userquota.core.plugins.module_utils._policy.parser import parse_policy
from ansible_collections.userquota.core.plugins.module_utils._pve.access import size
from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import ApiError
from ansible_collections.userquota.core.plugins.module_utils._pve.api.cluster import Cluster
from ansible_collections.userquota.core.plugins.module_utils._pve.provisioning.desired import DesiredState
from ansible_collections.userquota.core.plugins.module_utils._pve.provisioning.reconcile import prepare
from ansible_collections.userquota.core.plugins.module_utils._pve.store.published import Published
from ansible_collections.userquota.core.plugins.modules import pve_expiry
from tests.integration.provisioning.test_managers import findings
from tests.support.lab import creation, decide
from tests.support.provisioning import QUOTA, Site

STUDENTS = [f"s{number}@ldap" for number in range(10)]
ANN = STUDENTS[0]
# Clusters hold lines like these. Never change them: they must load for ever.
STORED = {
    "uq/shared-f89d91d255bd9f1c": 'userquota/3 shared {"keys":{"cores":4,"managers":["prof@ldap"]},"policy":"physics"}',
    "uq-bob": 'userquota/3 bob@ldap {"expires":"2027-06-30","policy":"physics","shared":"f89d91d255bd9f1c"}',
}


def course(name="physics", users=STUDENTS, **keys):
    return {"name": name, "defaults": QUOTA | {"managers": ["prof@ldap"]} | keys, "users": users}


def shared_pools(site):
    return [pool for pool in site.pools if pool.startswith("uq/shared-")]


def records(site):
    return {account: site.published.record(account) for account in site.published.accounts}


@pytest.fixture
def site():
    site = Site()
    site.provision(policy=course())
    return site


def test_stored_lines_load_for_ever():
    record = Published(STORED).record("bob@ldap")

    assert record.document == {"cores": 4, "managers": ["prof@ldap"], "expires": "2027-06-30"}


def test_what_is_published_is_the_policy_whoever_shares_what():
    own = {"expires": "2030-01-01", "vmid-range": [100, 199], "boosts": [{"cores": 1, "until": "2099-01-01"}]}
    users = dict.fromkeys(STUDENTS) | {ANN: own, "odd@ldap": {"cores": 9}}
    policy = course(users=users, **{"private-disk-gib": 5}) | {"private-storage": {"parent": "tank/users"}}
    site = Site()

    site.provision(policy=policy)

    assert records(site) == parse_policy(policy).records
    assert len(shared_pools(site)) == 1
    assert [pool for pool, comment in site.pools.items() if "memory-mib" in comment and "/" not in pool] == ["uq-odd"]
    assert not site.provision(policy=policy)["changed"]


def test_a_change_shows_as_that_of_the_limit_and_leaves_no_old_keys(site):
    result = site.provision(policy=course(cores=6))

    assert result["changes"][ANN] == ["publish on pool uq-s0", "~ cores: 4 -> 6"]
    assert len(shared_pools(site)) == 1
    assert records(site) == parse_policy(course(cores=6)).records


def test_the_keys_stay_until_their_last_record_has_gone(site):
    site.provision(state="absent", users=STUDENTS[1:])
    assert site.published.record(ANN).document["cores"] == 4
    assert not site.provision(policy=course(users=[ANN]))["changed"]

    site.provision(state="absent", users=[ANN])
    assert shared_pools(site) == []


def test_expiry_keeps_them_shared(site):
    site.provision(policy=course(expires="2020-01-01"))

    assert not site.run(pve_expiry, users=[ANN])["failed"]

    assert site.published.record(ANN).locked
    assert "cores" not in site.pools["uq-s0"]


DAMAGE = {
    "edited": lambda line: line.replace('"cores":4', '"cores":40'),
    "cut": lambda line: line[:-5],
    "replaced": lambda _line: "Physics",
    "deleted": None,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damage_stops_those_who_share_the_keys_until_their_policy_is_provisioned(site, damage):
    [pool], before = shared_pools(site), records(site)
    site.provision(policy=course("maths", [f"m{user}" for user in STUDENTS]))
    if damage:
        site.cluster.call("PUT", "/pools", poolid=pool, comment=damage(site.pools[pool]))
    else:
        site.cluster.call("DELETE", "/pools", poolid=pool)
    grants = site.grants("prof@ldap")

    [violation] = decide(site.client(), ANN, None, **creation(cores=1)).violations
    assert f"the keys that it shares with others, on pool {pool}" in violation.message
    [finding] = [message for message in findings(site) if "damaged" in message]
    assert ANN in finding
    assert decide(site.client(), f"m{ANN}", None, **creation(cores=1)).admitted
    site.provision(policy=course("maths", [f"m{user}" for user in STUDENTS]), exclusive=True)
    assert site.grants("prof@ldap") == grants

    site.provision(policy=course())
    assert records(site).items() >= before.items()


def test_keys_in_a_newer_format_are_not_overwritten(site):
    [pool] = shared_pools(site)
    newer = site.pools[pool].replace("userquota/3", "userquota/4")
    site.cluster.call("PUT", "/pools", poolid=pool, comment=newer)

    site.provision(policy=course())

    assert site.pools[pool] == newer
    with pytest.raises(DamagedRecordError, match="upgrade userquota"):
        site.published.record(ANN)


def test_a_run_that_stops_at_any_write_leaves_every_record_whole_and_the_next_tidies_up():
    for last in itertools.count(1):
        site = Site()
        site.provision(policy=course())

        def stop(*_request, site=site, last=last):
            if len(site.writes) >= last:
                raise ApiError("PUT", "/pools", 400, "stopped")

        if not site.run(client=site.client(before_call=stop), policy=course(cores=6))["failed"]:
            break
        assert {record.document["cores"] for record in records(site).values()} <= {4, 6}
        site.provision(policy=course())
        assert len(shared_pools(site)) == 1
    assert last > len(STUDENTS)


def large_course(students):
    return {
        "name": "physics-101",
        "separate-accounts": True,
        "budget": {"running": {"memory-mib": "256G"}},
        "defaults": {
            "managers": ["lecturer@ldap"],
            "manager-groups": ["physics-staff-ldap"],
            "manager-boosts": {"cores": 8, "memory-mib": "16G", "days": 14},
            "allowed-bridges": ["vmbr0"],
            "media-storages": ["local"],
            "templates": [9000],
            "expires": "2099-06-30",
            "grace-days": 14,
            "tier": "student",
        },
        "tiers": {"student": QUOTA | {"running": {"instances": 1}, "per-guest": {"cores": 2}}},
        "users": [f"s{number:06}@ldap" for number in range(students)],
    }


def test_1500_course_accounts_with_a_guest_each_leave_room_for_holds_and_2000_are_refused():
    site = Site({"groups": {"physics-staff-ldap": [f"assistant{number}@ldap" for number in range(20)]}})
    desired = DesiredState(parse_policy(large_course(1500), lambda _group: []), whole=True)

    plan = prepare(Cluster(site.client()), desired, will_write=False).plan

    assert size.estimate(plan[-1], range(10000, 11500)) + 48 * KIB <= size.LIMIT * size.MOST_PERCENT / 100
    assert "past 90% of its 1 MiB limit" in site.refusal(policy=large_course(2000))
