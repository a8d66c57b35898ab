"""An extension that is provisioned while the account is being locked or purged is never lost."""

import contextlib
from datetime import date
from itertools import count

import pytest

from ansible_collections.userquota.core.plugins.modules import pve_expiry, pve_purge, pve_reclaim
from tests.support.lab import ALICE, BOB
from tests.support.leases import DAY, Killed, Leases, kill_at, running
from tests.support.provisioning import QUOTA, Site

ENDED = {"name": "physics", "defaults": QUOTA, "users": {ALICE: {"expires": "2027-06-01"}, BOB: {}}}
EXTENDED = ENDED | {"users": {ALICE: {"expires": "2099-01-01"}, BOB: {}}}
ALONE = {"user": ALICE, "quota": QUOTA | {"expires": "2099-01-01"}, "take_over": True}
RUNS = {"expire": (pve_expiry, {}), "reclaim": (pve_reclaim, {})}
RUNS["purge"] = (pve_purge, {"policies": ["physics"], "confirm": True, "after_days": 0})


def due_for(name):
    site = Leases([] if name == "purge" else [running(100)], ENDED)
    site.cluster.advance(2 * DAY)
    if name == "purge":
        run(site, "expire")
    return site


def run(site, name, before_call=None):
    (module, arguments), client = RUNS[name], site.client(before_call=before_call)
    client.sleep = site.cluster.advance
    return site.run(module, client=client, **arguments)


def assert_extended(site, when=None):
    record = site.published.record(ALICE)
    assert (record and record.expires, "uq/lock" in site.pools) == (date(2099, 1, 1), False), when
    assert ("UQ-VMUser", "/pool/uq-alice") in site.grants(ALICE), when


@pytest.mark.parametrize("extension", [{"policy": EXTENDED}, ALONE], ids=["policy", "one user"])
@pytest.mark.parametrize("name", RUNS)
def test_an_extension_before_any_request_holds_or_is_refused_whole(name, extension):
    refused = 0
    for at in count():
        site, numbers, results = due_for(name), count(), []
        other = Site(cluster=site.cluster)

        def extend(*_request, at=at, numbers=numbers, other=other, results=results):
            if next(numbers) == at:
                results.append(other.run(**extension))

        result = run(site, name, extend)
        assert not result["failed"], result["msg"]
        if not results:
            break
        if results[0]["failed"]:
            assert ("Another provisioning run" in results[0]["msg"], other.writes) == (True, [])
            other.provision(**extension)
            refused += 1
        assert_extended(site, site.requests[at])
    assert 0 < refused < at


@pytest.mark.parametrize("name", RUNS)
def test_a_run_before_any_request_of_an_extension_leaves_it_whole(name):
    for at in count():
        site, numbers, results = due_for(name), count(), []

        def overlap(*_request, at=at, numbers=numbers, site=site, results=results):
            if next(numbers) == at:
                results.append(run(Site(cluster=site.cluster), name))

        site.provision(policy=EXTENDED, client=site.client(before_call=overlap))
        if not results:
            break
        assert_extended(site, site.requests[at])
    assert at > 5


@pytest.mark.parametrize("name", ["expire", "reclaim"])
@pytest.mark.parametrize("path", ["/access/acl", "/nodes/node1/tasks"], ids=["before the lock", "after it"])
def test_the_guests_of_an_account_that_was_extended_meanwhile_go_on(name, path):
    site, paths = due_for(name), [path]

    def extend(_method, asked, _params):
        if asked in paths:
            paths.clear()
            Site(cluster=site.cluster).provision(policy=EXTENDED)

    result = run(site, name, extend)
    assert (result["failed"], site.up, bool(result.get("expired") or result.get("locked"))) == (False, [100], False)
    assert_extended(site)


def test_a_run_that_outlives_its_lock_leaves_the_extension_and_fails():
    site, stalls = due_for("expire"), [600]

    def stall(method, path, _params):
        if (method, path) == ("PUT", "/access/acl") and stalls:
            site.cluster.advance(stalls.pop())
            Site(cluster=site.cluster).provision(policy=EXTENDED)

    assert "Run it again" in run(site, "expire", stall)["msg"]
    assert (site.published.record(ALICE).expires, site.up) == (date(2099, 1, 1), [100])


def test_the_lock_of_a_killed_run_stops_neither_its_repeat_nor_a_change_to_another_account():
    site = due_for("expire")

    def kill(method, path, _params):
        if (method, path) == ("PUT", "/access/acl"):
            raise Killed

    with pytest.raises(Killed):
        run(site, "expire", kill)
    assert site.provision(policy=ENDED | {"users": ENDED["users"] | {BOB: {"cores": 1}}})["changed"]
    assert (run(site, "expire")["failed"], site.up, "uq/lock" in site.pools) == (False, [], False)


def test_a_purge_that_is_killed_at_any_request_does_not_stop_its_repeat():
    for at in count():
        site = Leases([], ENDED | {"users": dict.fromkeys((ALICE, BOB), ENDED["users"][ALICE])})
        site.cluster.advance(2 * DAY)
        run(site, "expire")
        with contextlib.suppress(Killed):
            run(site, "purge", kill_at(at))
            break
        killed_at, result = site.requests[at], run(site, "purge")
        assert (result.get("msg") if result["failed"] else None, list(site.published.users)) == (None, []), killed_at
    assert at > 5


def test_locking_many_accounts_lists_all_pools_no_more_often_than_locking_one():
    def listings(accounts):
        site = Leases([], ENDED | {"users": {f"user{n}@ldap": ENDED["users"][ALICE] for n in range(accounts)}})
        site.cluster.advance(2 * DAY)
        assert len(run(site, "expire")["expired"]) == accounts
        return site.requests.count(("GET", "/pools", {}))

    assert 0 < listings(1) == listings(20)
