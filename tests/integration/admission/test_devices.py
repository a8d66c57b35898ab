"""PCI devices among running guests: the limit `running.pci`, and a start whose device is in use."""

import pytest

from tests.support.lab import ALICE, BOB, ROOMY, check, creation, denied_on, guest, operation
from tests.support.leases import NOON

GPU = "mapping=a100"
ONE_CARD = {"a100": {"node1": ["0000:01:00"]}}
TWO_CARDS = {"a100": {"node1": ["0000:01:00", "0000:02:00"]}}
STOPPED = guest(100, hostpci0=GPU)
START = operation("start")


@pytest.fixture
def provisioned(start_pve):
    def provision(guests, record=None, groups=None, **state):
        pve = start_pve({"nodes": {"node1": {}, "node2": {}}, "guests": guests, **state})
        users = {ALICE: {**ROOMY, "pci": {"a100": 3}, **(record or {})}, BOB: {**ROOMY, "pci": {"a100": 3}}}
        result = pve.module("pve_user_quota", policy={"users": users, "groups": groups or {}})
        assert not result["failed"], result["msg"]
        return pve

    return provision


def running(vmid, device=GPU, pool="uq-bob", **more):
    return guest(vmid, pool, status="running", hostpci0=device, **more)


def test_a_stopped_vm_takes_nothing_of_running_pci(provisioned):
    pve = provisioned([STOPPED, running(101, pool="uq-alice")], {"running": {"pci": {"a100": 1}}})
    assert denied_on(check(pve, request=creation(hostpci0=GPU))) == []
    assert denied_on(check(pve, request=START)) == ["pci.a100 running"]
    pve.cluster.call("POST", "/nodes/node1/qemu/101/status/stop")
    assert denied_on(check(pve, request=START)) == []
    meters = pve.module("quota_info", users=[ALICE])["users"][ALICE]["meters"]
    assert [(m["scope"], m["used"], m["limit"]) for m in meters if m["dimension"] == "pci.a100"] == [
        ("total", 2, 3),
        ("running", 0, 1),
    ]


def test_a_group_shares_the_devices_that_run(provisioned):
    groups = {"lab": {"members": [ALICE, BOB], "running": {"pci": {"a100": 1}}}}
    result = check(provisioned([STOPPED, running(300)], groups=groups), request=START)
    assert denied_on(result) == ["pci.a100 group:lab/running"]
    assert "1 more PCI device a100 does not fit among running guests in the budget of group lab" in result["msg"]


@pytest.mark.parametrize(("record", "denied"), [({"pci": {"a100": 1}}, []), ({"pci": {}}, ["pci.a100 total"])])
def test_running_pci_grants_nothing_and_takes_no_grant_away(provisioned, record, denied):
    pve = provisioned([], {**record, "running": {"pci": {"a100": 1}}})
    assert denied_on(check(pve, request=creation(hostpci0=GPU))) == denied


@pytest.mark.parametrize(
    ("mappings", "mine", "others", "in_use"),
    [
        (ONE_CARD, GPU, [running(300)], "a100"),
        (ONE_CARD, GPU, [running(300, pool=None, device="01:00.1")], "a100"),
        (ONE_CARD, "01:00.0", [running(300)], "0000:01:00.0"),
        (TWO_CARDS, GPU, [running(300), running(301)], "a100"),
        (TWO_CARDS, GPU, [running(300)], None),
        (ONE_CARD, GPU, [guest(300, "uq-bob", hostpci0=GPU)], None),
        (ONE_CARD, GPU, [running(300, node="node2")], None),
        (ONE_CARD, GPU, [guest(300, "uq-bob", status="running", pending={"hostpci0": GPU})], None),
        (ONE_CARD, f"{GPU},mdev=nvidia-63", [running(300, f"{GPU},mdev=nvidia-63")], None),
        ({}, "01:00.0", [running(300, "01:00.1")], None),
    ],
)
def test_a_start_is_denied_while_no_such_device_is_free(provisioned, mappings, mine, others, in_use):
    result = check(provisioned([guest(100, hostpci0=mine), *others], mappings=mappings), request=START)
    assert denied_on(result) == ([f"pci.{in_use} capacity:node1"] if in_use else [])
    if in_use:
        assert f"PCI device {in_use} on node node1 is in use by another guest" in result["msg"]


def test_the_accounts_own_guest_is_named_to_a_token_with_the_least_rights(provisioned):
    pve = provisioned([running(101, pool="uq-alice")], mappings=ONE_CARD)
    secret = pve.folder / "secret"
    pve.module("pve_pipeline_account", user="ci@pve", secret_file=str(secret), manage_guests=False)
    token = {"api_user": "ci@pve", "api_token_id": "pipeline", "api_token_secret": secret.read_text().strip()}
    assert denied_on(check(pve, request=creation(hostpci0=GPU), **token)) == []
    assert "is in use by guest 101" in check(pve, request=creation(hostpci0=GPU, start=1), **token)["msg"]


@pytest.mark.parametrize(
    ("lease", "words"),
    [
        ({"pci-hours": 12}, ", whose lease ends at 2027-06-02 00:00 UTC. Try"),
        (72, ", whose lease ends at 2027-06-04 12:00 UTC unless it is renewed. Try"),
        ("unlimited", ". Try"),
    ],
)
def test_a_denial_says_when_the_other_lease_ends_and_not_whose_it_is(start_pve, lease, words):
    pve = start_pve({"guests": [STOPPED, running(300)], "mappings": ONE_CARD}, clock=lambda: NOON + 30)
    users = {user: {**ROOMY, "pci": {"a100": 1}, "lease": lease} for user in (ALICE, BOB)}
    assert not pve.module("pve_user_quota", policy={"users": users})["failed"]
    message = check(pve, request=START)["msg"]
    assert f"in use by another guest{words}" in message
    assert ("300" in message, "bob" in message) == (False, False)
