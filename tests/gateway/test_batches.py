"""Many calls at once: what they share, and what one of them cannot do to the others."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.gateway.campus import ALICE, BOB, BOSS, CREATE, QUOTA, Stall
from tests.support.gateway import eventually
from tests.support.harness import SECRET
from tests.support.lab import guest, holds_in, usage_of

STUDENTS = [f"s{number}@pve" for number in range(40)]


def call(campus, user, path, **params):
    with campus.gateway.token(f"{user}!cli") as session:
        return session.api("POST", path, **params)


def hold_writes(campus):
    return [request.method for request in campus.pve.writes if request.path == "/pools"]


def open_class(campus, **policy):
    users = {user: {"tokens": {"cli": {"privsep": 0}}} for user in (*STUDENTS, BOSS)}
    return campus.open(policy={"users": dict.fromkeys(STUDENTS, QUOTA), **policy}, users=users).cluster


def all_create(campus):
    """They all wait behind one reading, as a class does."""
    with ThreadPoolExecutor(len(STUDENTS)) as pool:
        with Stall(campus.cluster, lambda method, path, *_: (method, path) == ("GET", "/pools")):
            calls = [pool.submit(call, campus, user, CREATE, vmid=vmid) for vmid, user in enumerate(STUDENTS, 200)]
            eventually(lambda: {f"{user}!cli" for user in STUDENTS} <= {r.identity for r in campus.pve.server.requests})
        replies = [each.result() for each in calls]
    campus.gateway.settle()
    return replies


def test_calls_that_arrive_together_share_their_writes(campus):
    cluster = open_class(campus)

    assert [reply.ok for reply in all_create(campus)] == [True] * len(STUDENTS)

    assert hold_writes(campus).count("POST") <= 5
    assert holds_in(cluster) == []


def test_a_budget_that_fits_half_admits_exactly_half(campus):
    cluster = open_class(campus, groups={"course": {"members": STUDENTS, "cores": 20}})

    verdicts = sorted(reply.ok for reply in all_create(campus))

    assert (verdicts, len(cluster.guests)) == ([False] * 20 + [True] * 20, 20)
    assert sorted(line["verdict"] for line in campus.gateway.audit) == ["admitted"] * 20 + ["denied"] * 20
    eventually(lambda: holds_in(cluster) == [])


def test_a_lone_create_reads_each_config_once_and_writes_once_before_it_is_sent_on(campus):
    guests = [guest(vmid, scsi0=f"tank:vm-{vmid}-disk-0,size=1G") for vmid in range(100, 120)]
    campus.open({"cores": 40}, guests=guests, nodes={"node1": {}})

    campus.alice.data("POST", CREATE, vmid=200, scsi0="tank:1")

    calls = [f"{request.method} {request.path}" for request in campus.pve.server.requests]
    before = calls[: calls.index(f"POST {CREATE}") + 1]
    assert [each for each in before if not each.startswith("GET")] == ["POST /pools", f"POST {CREATE}"]
    assert len(before) <= 35, before


@pytest.mark.parametrize(
    ("record", "pending", "writes"),
    [({}, {}, []), ({"running": {"cores": 4}}, {}, ["POST"]), ({}, {"cores": 2}, ["POST"])],
)
def test_a_start_takes_a_hold_only_if_a_limit_may_concern_it(campus, record, pending, writes):
    campus.open(record, guests=[{**guest(100), "pending": pending}])
    campus.alice.data("POST", f"{CREATE}/100/status/start")
    assert hold_writes(campus)[:1] == writes


@pytest.mark.parametrize(
    "setting",
    [{}, {"policy": {"groups": {"course": {"members": [ALICE, BOB], "instances": 10}}}}],
    ids=["alone", "under its hold, in a group"],
)
def test_an_account_that_is_slow_to_read_delays_no_other(campus, setting):
    cluster = campus.open(guests=[guest(100)], **setting).cluster

    with ThreadPoolExecutor(1) as pool:
        with Stall(cluster, lambda _method, path, *_: path == f"{CREATE}/100/pending") as stall:
            slow = pool.submit(call, campus, ALICE, CREATE, vmid=200)
            assert stall.reached.wait(120)
            assert call(campus, BOB, CREATE, vmid=201).ok
            assert not slow.done()
        assert slow.result().ok


def test_a_long_task_on_a_node_that_hangs_keeps_its_room_and_delays_no_other_account(campus):
    cluster = campus.open(task_seconds=3600).cluster
    campus.alice.data("POST", "/nodes/node2/qemu", vmid=200, cores=8)
    cluster.advance(200)

    with Stall(cluster, lambda _method, path, *_: path == "/nodes/node2/tasks"):
        assert call(campus, BOB, CREATE, vmid=201).ok
        assert campus.bob.get("/api2/json/cluster/nextid", timeout=25).ok
        assert "node2 is offline or does not answer" in call(campus, ALICE, CREATE, vmid=202).reason


@pytest.mark.parametrize("stalled", [("GET", "/pools"), ("POST", "/pools"), ("GET", f"{CREATE}/100/pending")])
def test_a_call_whose_client_has_gone_is_not_sent_on_and_holds_nothing(campus, stalled):
    cluster, gateway = campus.open(guests=[guest(100)]).cluster, campus.gateway
    context = ssl.create_default_context(cafile=gateway.ca_path)
    judged = sum(gateway.metric(f'decisions_total{{verdict="{each}"}}') for each in ("admitted", "refused"))

    with Stall(cluster, lambda method, path, *_: (method, path) == stalled) as stall:
        plain = socket.create_connection(("127.0.0.1", gateway.port))
        with context.wrap_socket(plain, server_hostname="127.0.0.1") as client:
            head = f"POST /api2/json{CREATE}?vmid=200 HTTP/1.1\r\nHost: pve\r\nContent-Length: 0\r\n"
            client.sendall(f"{head}Authorization: PVEAPIToken={ALICE}!cli={SECRET}\r\n\r\n".encode())
            assert stall.reached.wait(120)
        gateway.metric("connections")  # by its answer, the gateway has seen the first client go

    eventually(
        lambda: sum(gateway.metric(f'decisions_total{{verdict="{v}"}}') for v in ("admitted", "refused")) > judged
    )
    eventually(lambda: holds_in(cluster) == [])
    assert call(campus, ALICE, CREATE, vmid=201, cores=7).ok
    assert 200 not in cluster.guests


def test_a_task_on_a_node_that_is_cut_off_keeps_its_room(campus):
    cluster = campus.open(task_seconds=3600).cluster
    campus.alice.data("POST", "/nodes/node2/qemu", vmid=200, cores=8)

    cluster.set_online("node2", False)
    for polls in (3, 6):  # before the hold's own time is up, and after it
        eventually(lambda polls=polls: [r.path for r in campus.pve.server.requests].count("/nodes/node2/tasks") > polls)
        assert not campus.alice.api("POST", CREATE, vmid=201, cores=8).ok
        cluster.advance(200)
    cluster.set_online("node2", True)

    campus.gateway.settle()
    assert (usage_of(cluster, ALICE)["cores"], holds_in(cluster)) == (8, [])


def test_a_bulk_call_that_one_of_two_accounts_denies_is_logged_once_and_holds_nothing(campus):
    limits = {ALICE: {**QUOTA, "running": {"cores": 8}}, BOB: {**QUOTA, "running": {"cores": 1}}}
    cluster = campus.open(
        policy={"users": limits},
        guests=[guest(100), guest(101, "uq-bob", cores=2)],
        acl=[{"path": "/pool/uq-bob", "user": ALICE, "role": "PVEVMAdmin"}],
    ).cluster

    assert not campus.alice.api("POST", "/nodes/node1/startall", vms="100,101", force=1).ok

    logged = [(line["user"], line["verdict"], line["admitted"], line["hold"]) for line in campus.gateway.audit]
    assert logged == [(BOB, "denied", False, None)]
    eventually(lambda: holds_in(cluster) == [])


@pytest.mark.parametrize(("left_gib", "admitted"), [(60, True), (100, False)])
def test_volumes_that_are_left_for_a_vmid_are_held_and_judged_with_its_new_guest(campus, left_gib, admitted):
    campus.open(volumes={"tank:vm-200-disk-7": left_gib * 2**30}, task_seconds=3600)

    assert campus.alice.api("POST", CREATE, vmid=200, scsi0="tank:1").ok == admitted

    assert campus.alice.api("POST", CREATE, vmid=201, scsi0="tank:40").ok != admitted
