"""What the gateway checks beyond quotas: reads of another's account, and additions to user.cfg."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.gateway.campus import ALICE, BOB, BOSS, OWN_TOKEN, PASSWORD, PIPELINE, QUOTA, Stall
from tests.support.gateway import GatewayProcess
from tests.support.lab import guest

TOKENS = f"/access/users/{ALICE}/token"
LAB = {"projects": {"lab": {**QUOTA, "members": [ALICE]}}}
PRUNE = "/nodes/node1/storage/local/prunebackups"


def alice_at(gateway):
    return gateway.login(ALICE, PASSWORD)


def tokens_of_alice(campus):
    return campus.cluster.config.users[ALICE].tokens


def on_guests(campus):
    return [row for row in campus.cluster.call("GET", "/access/acl") if row["path"].startswith("/vms/")]


@pytest.mark.parametrize(
    "url",
    [
        "/api2/json/pools?poolid=uq-lab",
        "/api2/extjs/pools?_dc=1&poolid=uq-lab&type=qemu",
        "/api2/htmljs/pools?poolid=uq-lab",
        "/api2//json//pools/?poolid=uq-lab",
        "/api2/json/pools%2F?poolid=uq%2Dlab",
        "/api2/json/pools%0A?poolid=uq-lab",
        "/api2/json/pools/%0A?poolid=uq-lab",
        "/api2/json/pools?_dc=1;poolid=uq-lab",
        "/api2/json/pools?poolid=uq-lab=uq-bob",
    ],
)
def test_only_who_may_audit_a_pool_reads_it(campus, url):
    campus.open(policy=LAB)
    assert "memory-mib" not in campus.bob.get(url).text
    assert [request for request in campus.pve.server.requests if "pools" in request.path] == []
    if "=uq-lab=" not in url:
        assert "memory-mib" in campus.alice.get(url).text


def test_a_refused_read_has_proxmoxs_own_words_and_the_list_is_left_to_it(campus):
    reply = campus.open().bob.api("GET", "/pools", poolid="uq")
    assert (reply.status_code, reply.reason) == (403, "Permission check failed (/pool/uq, Pool.Audit)")
    assert [pool["poolid"] for pool in campus.bob.data("GET", "/pools")] == ["uq-bob"]


def test_a_preview_of_pruning_is_for_ones_own_guest(campus):
    campus.open(guests=[guest(100)])

    def reaches_proxmox(session, **params):
        campus.forget()
        session.api("GET", PRUNE, **params)
        return any(request.path == PRUNE for request in campus.pve.server.requests)

    assert not any([reaches_proxmox(campus.bob), reaches_proxmox(campus.bob, vmid=100), reaches_proxmox(campus.alice)])
    assert all([reaches_proxmox(campus.alice, vmid=100), reaches_proxmox(campus.boss)])


@pytest.mark.parametrize(
    ("call", "params", "words"),
    [
        ("POST new", {"comment": "x" * 400_000}, "`comment` may be 256 bytes long, and this one has 400000"),
        ("PUT cli", {"comment": "é" * 129}, "`comment` may be 256 bytes long, and this one has 258"),
        (f"POST {'n' * 65}", {}, "`tokenid` may be 64 bytes long"),
    ],
)
def test_a_tokens_texts_are_short(campus, call, params, words):
    alice, (method, name) = alice_at(campus.open().gateway), call.split()
    before = dict(tokens_of_alice(campus))

    reply = alice.api(method, f"{TOKENS}/{name}", **params)

    assert (reply.status_code, tokens_of_alice(campus)) == (400, before)
    assert words in reply.reason
    assert [(line["verdict"], line["actor"]) for line in campus.gateway.audit] == [("refused", ALICE)]
    assert alice.data("POST", f"{TOKENS}/fine", comment="é" * 128)["info"]["comment"] == "é" * 128
    assert campus.boss.api("PUT", f"{TOKENS}/cli", comment="x" * 1000).status_code == 200


def test_racing_calls_get_exactly_the_tokens_that_are_left(campus):
    campus.open()
    for number in range(28):
        campus.cluster.call("POST", f"{TOKENS}/old{number}")
    sessions = [alice_at(campus.gateway) for _ in range(8)]

    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda n: sessions[n].api("POST", f"{TOKENS}/new{n}"), range(8)))

    assert sorted(reply.status_code for reply in replies) == [200] * 3 + [400] * 5
    assert len(tokens_of_alice(campus)) == 32
    assert sessions[0].api("DELETE", f"{TOKENS}/old0").status_code == 200


@pytest.mark.parametrize("kind", ["token", "grant"])
def test_a_call_that_another_gateway_overtook_is_undone(campus, kind):
    campus.open(guests=[guest(100 + number) for number in range(9)])
    names = [f"old{number}" for number in range(30)]
    for name in names:
        campus.cluster.call("POST", f"{TOKENS}/{name}")
    for number in range(255):
        token = f"{ALICE}!{names[number % 30]}"
        campus.cluster.call("PUT", "/access/acl", path=f"/vms/{100 + number // 30}", roles="UQ-Gated", tokens=token)

    def add(gateway, name):
        if kind == "token":
            return alice_at(gateway).api("POST", f"{TOKENS}/{name}")
        return alice_at(gateway).api(
            "PUT", "/access/acl", path="/vms/100", roles=name, tokens=f"{ALICE}!cli", propagate=0
        )

    def is_slow(_method, path, params, _identity):
        return path.endswith("UQ-Gated") or params.get("roles") == "UQ-Gated"

    with GatewayProcess(campus.pve, env=OWN_TOKEN) as other, ThreadPoolExecutor() as threads:
        with Stall(campus.cluster, is_slow) as stall:
            slow = threads.submit(add, campus.gateway, "UQ-Gated")
            assert stall.reached.wait(30)
            assert add(other, "UQ-VMUser").status_code == 200
        assert "Remove some first" in slow.result().reason
        assert "Remove some first" in add(other, "UQ-Gated").reason

    assert (len(tokens_of_alice(campus)), len(on_guests(campus))) == ((32, 255) if kind == "token" else (31, 256))


@pytest.mark.parametrize(
    "holder",
    [{"users": ALICE}, {"users": BOB, "delete": 0}, {"groups": "vision"}, {"tokens": f"{ALICE}!cli;{BOB}!cli"}],
)
def test_a_user_grants_rights_to_their_own_tokens_alone(campus, holder):
    campus.open(guests=[guest(100)], groups={"vision": [ALICE]})
    role = {"path": "/vms/100", "roles": "PVETemplateUser", "propagate": 0}

    reply = campus.alice.api("PUT", "/access/acl", **role, **holder)

    assert (reply.status_code, on_guests(campus)) == (403, [])
    assert "only to your own API tokens" in reply.reason
    campus.alice.data("PUT", "/access/acl", **role, tokens=f"{ALICE}!cli")
    campus.boss.data("PUT", "/access/acl", **role, users=BOB)
    campus.alice.data("PUT", "/access/acl", **role, users=BOB, delete=1)
    assert [row["ugid"] for row in on_guests(campus)] == [f"{ALICE}!cli"]


def test_an_administrator_whom_no_policy_names_still_grants_rights(campus):
    campus.open(policy={"admins": []})
    assert campus.gateway.token(f"{BOSS}!cli").api("PUT", "/access/acl", path="/", roles="PVEAuditor", users=BOB).ok


def test_delegated_rights_add_only_short_texts_and_leave_room_for_holds(campus):
    campus.open(acl=[{"path": "/pool/own", "user": ALICE, "role": "PVEPoolAdmin"}])
    assert "may be 2048 bytes" in campus.alice.api("POST", "/pools", poolid="own", comment="x" * 2049).reason
    campus.alice.data("POST", "/pools", poolid="own", comment="Mine")
    assert "may be 2048 bytes" in campus.alice.api("PUT", "/pools/own", comment="x" * 2049).reason

    for name in ("one", "two"):
        campus.cluster.call("POST", "/pools", poolid=name, comment="x" * 475_000)

    assert "nearly full" in campus.alice.api("POST", "/pools", poolid="own/more").reason
    assert "nearly full" in alice_at(campus.gateway).api("POST", f"{TOKENS}/new").reason
    campus.gateway.token(PIPELINE).data("POST", "/pools", poolid="uq/holds/h1", comment="x" * 5000)


def test_observing_logs_what_a_guard_would_refuse(campus):
    with GatewayProcess(campus.open().pve, "--mode=observe", env=OWN_TOKEN) as gateway:
        assert alice_at(gateway).api("POST", f"{TOKENS}/new", comment="x" * 300).ok
        assert [line.get("verdict") for line in gateway.audit] == ["refused", None]
