"""A fault at each request in turn, and a second run at each request in turn."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from ansible_collections.userquota.core.plugins.module_utils._policy.model import DamagedRecordError
from ansible_collections.userquota.core.plugins.module_utils._pve.api.client import ApiError, Client
from tests.pvesim import Fault
from tests.pvesim.faults import KINDS
from tests.support.harness import SECRET
from tests.support.provisioning import PRIVATE, QUOTA, Site, policy

# What the client makes of each kind of fault: status, reason, and whether Proxmox carried the request out.
OUTCOMES = {
    "500": (500, "internal error", False),
    "lock-timeout": (500, "cfs-lock 'file-user_cfg' error: got lock request timeout", False),
    "no-quorum": (500, "cfs-lock 'file-user_cfg' error: no quorum!", False),
    "595, 596-lost": (596, "Connection timed out", False),
    "596-applied": (596, "Connection timed out", True),
    "drop, timeout, html": (None, "no usable reply", False),
    "drop-applied, truncated": (None, "no usable reply", True),
}

OLD = {
    "private-storage": {"parent": "tank/users"},
    "admins": ["leaver@ldap", "mover@ldap", "former@pve"],
    "groups": {"old": {"members": ["stayer@ldap"], "cores": 1}},
    "users": {
        "leaver@ldap": {"private-disk-gib": 5},
        "mover@ldap": {"cores": 1},
        "stayer@ldap": {**QUOTA, "allowed-bridges": ["vmbr0"]},
    },
}
NEW = {
    "private-storage": {"parent": "tank/users"},
    "admins": ["joiner@ldap", "mover@ldap"],
    "users": {
        "joiner@ldap": {"private-disk-gib": 5, "allowed-bridges": ["vmbr0"]},
        "mover@ldap": {"cores": 1, "pool": "lab"},
        "stayer@ldap": {"cores": 1, "access": "gated"},
    },
}
RUNS = {
    "first": (None, {"policy": {**PRIVATE, "users": {"a@ldap": {}}, "admins": ["a@ldap"]}}),
    "change": (OLD, {"policy": NEW, "exclusive": True}),
    "offboard": (OLD, {"users": ["leaver@ldap"], "state": "absent"}),
}


def prepared(old):
    site = Site()
    if old:
        site.provision(policy=old)
    return site


def unlimited(site):
    found = set()
    for admin in site.published.admins:
        with contextlib.suppress(DamagedRecordError):
            found |= set() if site.published.record(admin) else {admin}
    return found


def faulty(site, outcome, due):
    status, reason, applied = outcome
    sound, numbers = site.client(), count()

    def transport(method, path, params):
        if not due(next(numbers)):
            return sound._transport(method, path, params)
        if applied:
            with contextlib.suppress(ApiError):
                sound._transport(method, path, params)
        raise ApiError(method, path, status, reason)

    return Client(transport, sleep=lambda _seconds: None, connections=1)


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
@pytest.mark.parametrize("outcome", OUTCOMES.values(), ids=OUTCOMES)
@pytest.mark.parametrize(("old", "arguments"), RUNS.values(), ids=RUNS)
def test_a_fault_gives_no_more_access_and_the_next_run_converges(old, arguments, outcome, lasting):
    clean = prepared(old)
    before, were_unlimited = clean.acl, unlimited(clean)
    clean.provision(**arguments)
    wanted = clean.state

    for at in range(len(clean.requests)):
        site = prepared(old)
        result = site.run(client=faulty(site, outcome, at.__le__ if lasting else at.__eq__), **arguments)
        if result["failed"]:
            assert outcome[1] in result["msg"]
            assert site.acl <= before or site.acl <= wanted["acl"]
            assert unlimited(site) <= were_unlimited | unlimited(clean)
            site.provision(**arguments)
        assert site.state == wanted, clean.requests[at]


@pytest.mark.parametrize(("old", "arguments"), RUNS.values(), ids=RUNS)
def test_a_whole_run_between_any_two_requests_of_another_does_no_harm(old, arguments):
    clean = prepared(old)
    clean.provision(**arguments)

    for at in range(len(clean.requests)):
        site, numbers = prepared(old), count()

        def interrupt(*_request, site=site, numbers=numbers, at=at):
            if next(numbers) == at:
                Site(cluster=site.cluster).provision(**arguments)

        site.provision(client=site.client(before_call=interrupt), **arguments)
        assert site.state == clean.state, clean.requests[at]


@pytest.mark.parametrize(
    ("path", "params"),
    [
        ("/pools", {"poolid": "uq-a", "comment": 'userquota/1 a@pve {"cores":1}'}),
        ("/storage", {"storage": "uq-a", "type": "zfspool", "pool": "tank"}),
    ],
)
def test_what_somebody_else_makes_meanwhile_is_not_granted(path, params):
    site, pending = Site(), [True]

    def interfere(method, _path, _params):
        if method == "POST" and pending and pending.pop():
            site.cluster.call("POST", path, **params)

    result = site.run(client=site.client(before_call=interfere), policy={**PRIVATE, "users": {"a@ldap": {}}})
    assert "someone else has just created it" in result["msg"]
    assert site.acl == set()


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_fault_over_https(start_pve, kind, tmp_path):
    pve, log = start_pve(), tmp_path / "audit.jsonl"
    arguments = {"policy": policy("a@ldap"), "api_timeout": 1 if kind == "timeout" else 30, "audit_log": str(log)}
    clean = prepared(arguments["policy"])
    pve.server.faults.append(Fault(kind, method="PUT", path="^/access/acl$", times=None))

    result = pve.module("pve_user_quota", **arguments)

    assert (result["failed"], result["changed"]) == (True, True)
    assert result["msg"].startswith("a@ldap: could not grant UQ-VMUser on /pool/uq-a")
    assert SECRET not in json.dumps(result) + log.read_text()
    assert json.loads(log.read_text().splitlines()[-1])["verdict"] == "interrupted"
    pve.server.faults[:] = [Fault(kind, method="GET", path="^/access/acl$")]
    assert not pve.module("pve_user_quota", **arguments)["failed"]
    assert Site(cluster=pve.cluster).state == clean.state


def test_an_untrusted_certificate_fails_with_the_fix(start_pve):
    result = start_pve().module("pve_user_quota", policy=policy("a@ldap"), ca_path=None)
    assert "ca_path" in result["msg"]


def test_two_processes_at_once_converge(start_pve):
    pve = start_pve()
    document = {**PRIVATE, "users": {f"s{number}@ldap": {} for number in range(15)}, "admins": ["s1@ldap"]}
    (pve.folder / "play.json").write_text(
        json.dumps(
            [
                {
                    "hosts": "localhost",
                    "gather_facts": False,
                    "tasks": [{"userquota.core.pve_user_quota": {"policy": document}}],
                }
            ]
        )
    )
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(pve.playbook, ["play.json"] * 2))
    assert [run.returncode for run in runs] == [0, 0], runs
    assert Site(cluster=pve.cluster).state == prepared(document).state
