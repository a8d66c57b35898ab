"""A gateway whose node has lost quorum."""

import contextlib

import pytest

from tests.gateway.campus import ALICE, CREATE, OWN_TOKEN
from tests.pvesim import Member, Server
from tests.support.gateway import GatewayProcess, eventually
from tests.support.lab import guest

HEALTH = "/userquota/health?only=proxmox"


@pytest.fixture
def behind(campus):
    """Starts a gateway on these nodes, and returns it with the first of them."""
    cluster = campus.open(nodes={"node1": {}, "node2": {}, "node3": {}}, guests=[guest(100, cores=6)]).cluster
    with contextlib.ExitStack() as stack:

        def start(*names):
            members = [Member(cluster, name) for name in names]
            hosts = ",".join(f"127.0.0.1:{stack.enter_context(Server(member)).port}" for member in members)
            environment = {**OWN_TOKEN, "PROXMOX_HOST": hosts, "PROXMOX_VALIDATE_CERTS": "false"}
            return stack.enter_context(GatewayProcess(campus.pve, env=environment)), members[0]

        yield start


def cores_in_use(alice):
    return alice.get("/userquota/api/me").json()["users"][ALICE]["usage"]["cores"]


@pytest.mark.parametrize(
    "works",
    [
        lambda alice: alice.get(HEALTH).status_code == 200,
        lambda alice: cores_in_use(alice) == 6,
        lambda alice: alice.data("POST", CREATE, vmid=200, cores=2),
    ],
    ids=["health", "page", "create"],
)
def test_it_moves_to_a_node_with_quorum_as_soon_as_that_matters(behind, works):
    gateway, first = behind("node3", "node1")
    first.cut_off()

    assert works(gateway.token(f"{ALICE}!cli"))
    assert "has no quorum" in gateway.log


def test_it_moves_even_if_it_only_passes_reads_on(behind):
    gateway, first = behind("node3", "node1")
    alice = gateway.token(f"{ALICE}!cli")
    first.cut_off()

    eventually(lambda: "takes over" in gateway.log)

    assert [node["node"] for node in alice.data("GET", "/nodes") if node["status"] == "offline"] == ["node3"]


def test_with_nowhere_to_move_it_says_so_and_blames_no_other_node(behind):
    gateway, only = behind("node3")
    alice = gateway.token(f"{ALICE}!cli")
    only.cut_off()

    replies = [alice.get(path) for path in (HEALTH, "/userquota/api/me", "/userquota/")]
    for reply in [*replies, alice.api("POST", "/nodes/node3/qemu", vmid=200)]:
        assert reply.status_code >= 500
        assert "no quorum" in reply.text
        assert "offline" not in reply.text

    only.catch_up()
    assert (alice.get(HEALTH).status_code, cores_in_use(alice)) == (200, 6)
