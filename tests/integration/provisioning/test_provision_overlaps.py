"""Runs that overlap, are stopped by a signal, or need a request that is too large."""

import json
import signal
from itertools import count

import pytest

from ansible_collections.userquota.core.plugins.module_utils._host.audit_log import AuditLogError, AuditWriter
from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import Client
from tests.support.provisioning import Site, policy

ALICE, BOB = "alice@ldap", "bob@ldap"


def with_group(user, name):
    return policy(user, groups={name: {"members": [user], "cores": 4}})


RENAMES, ADDS = with_group(ALICE, "renamed"), with_group(BOB, "added")


def prepared():
    site = Site()
    site.provision(policy=with_group(ALICE, "old"))
    return site


def budgets(site):
    return {group.name for group in site.published.groups}


def at_request(number, action):
    numbers = count()
    return lambda *_request: action() if next(numbers) == number else None


@pytest.mark.parametrize(("first", "second"), [(RENAMES, ADDS), (ADDS, RENAMES)], ids=["renames", "adds"])
def test_a_run_in_the_middle_of_another_loses_no_budget(first, second):
    clean, refused = prepared(), 0
    clean.provision(policy=first)
    for at in range(len(clean.requests)):
        site, results = prepared(), []
        other = Site(cluster=site.cluster)
        overlap = at_request(at, lambda other=other, results=results: results.append(other.run(policy=second)))
        site.provision(policy=first, client=site.client(before_call=overlap))
        if results[0]["failed"]:
            assert ("Another provisioning run" in results[0]["msg"], other.writes) == (True, [])
            other.provision(policy=second)
            refused += 1
        assert (budgets(site), "uq/lock" in site.pools) == ({"renamed", "added"}, False), clean.requests[at]
    assert 0 < refused < len(clean.requests)


class Killed(BaseException):
    pass


def killed_while_locked():
    site = prepared()

    def kill(_method, path, params):
        if path == "/access/users" and "userid" in params:
            raise Killed

    with pytest.raises(Killed):
        site.run(policy=ADDS, client=site.client(before_call=kill))
    assert "uq/lock" in site.pools
    return site


def test_a_run_waits_for_another_and_starts_from_what_that_left():
    site = killed_while_locked()
    client = Client(site.client()._transport, lambda _seconds: Site(cluster=site.cluster).provision(policy=ADDS), 1)
    site.provision(policy=RENAMES, client=client)
    assert budgets(site) == {"renamed", "added"}


def test_the_lock_of_a_killed_run_lapses_and_blocks_no_run_that_keeps_the_groups():
    site = killed_while_locked()
    assert "pveum pool delete uq/lock" in site.refusal(policy=RENAMES)
    assert site.provision(user="carol@ldap", quota={"cores": 1})["changed"]
    site.cluster.advance(600)
    site.provision(policy=RENAMES)
    assert ("renamed" in budgets(site), "uq/lock" in site.pools) == (True, False)


def test_a_run_that_outlives_its_lock_fails_if_its_budget_has_gone():
    site = prepared()

    def stall(_method, path, params):
        if path == "/access/users" and "userid" in params:
            site.cluster.advance(600)
            Site(cluster=site.cluster).provision(policy=RENAMES)

    result = site.run(policy=ADDS, client=site.client(before_call=stall))
    assert (result["failed"], result["changed"], "Run it again" in result["msg"]) == (True, True, True)


@pytest.mark.parametrize("moment", ["before the reply", "while logging"])
def test_sigterm_leaves_no_change_unlogged(moment, tmp_path, monkeypatch):
    document, handler = {**ADDS, "users": policy(ALICE, BOB)["users"]}, signal.getsignal(signal.SIGTERM)
    record_all, stopped = AuditWriter.record_all, 0
    for at in range(18):
        site, log = Site(), tmp_path / f"{at}.jsonl"
        stop, sound = at_request(at, lambda: signal.raise_signal(signal.SIGTERM)), site.client()._transport

        def transport(method, path, params, stop=stop, sound=sound):
            reply = sound(method, path, params)
            if method in ("POST", "PUT") and moment == "before the reply":
                stop()
            return reply

        if moment == "while logging":
            monkeypatch.setattr(AuditWriter, "record_all", lambda *args, stop=stop: (stop(), record_all(*args)))
        result = site.run(policy=document, audit_log=str(log), client=Client(transport, connections=1))

        logged = {line["user"]: line["verdict"] for line in map(json.loads, log.read_text().splitlines())}
        assert logged.keys() >= {None} | site.users - {"root@pam"}
        assert result["failed"] == ("interrupted" in logged.values()) == ("SIGTERM" in result.get("msg", ""))
        assert ("uq/lock" in site.pools, signal.getsignal(signal.SIGTERM)) == (False, handler)
        stopped += result["failed"]
    assert stopped >= 14  # the run has 15 writes, and a signal after the last stops nothing


def test_a_log_that_fills_up_stops_the_run_and_says_that_it_changed(monkeypatch):
    def full(_writer, _event, entries):
        if entries:
            raise AuditLogError("Cannot write the audit_log")

    site = prepared()
    monkeypatch.setattr(AuditWriter, "record_all", full)
    result = site.run(
        policy={"users": {ALICE: {"cores": 1}, BOB: {}}, "groups": {"old": {"members": [ALICE], "cores": 4}}}
    )
    assert (result["failed"], result["changed"], "audit_log" in result["msg"]) == (True, True, True)


@pytest.mark.parametrize(("version", "groups", "limit"), [("8.3.5", 2, 64), ("8.4.0", 2, None), ("9.2.11", 16, 512)])
def test_group_lists_past_the_request_limit_are_refused_before_the_first_write(start_pve, version, groups, limit):
    pve = start_pve({"version": version, "groups": {"all": [f"firstname.lastname{n}@ldap" for n in range(1000)]}})
    document = policy(ALICE, groups={f"g{n}": {"member-groups": ["all"], "cores": 4} for n in range(groups)})
    result = pve.module("pve_user_quota", policy=document)
    if limit:
        assert (f"{version} takes at most {limit} KiB" in result["msg"], pve.writes) == (True, [])
    else:
        assert [len(group.members) for group in Site(cluster=pve.cluster).published.groups] == [1000, 1000]
